"""A table of word vectors: lookup, neighbours, analogies, and the mean vector of a text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from classifier.embeddings.folder import VECTORS, damaged, read_description, write_description
from classifier.embeddings.subwords import Subwords
from classifier.embeddings.vector_files import read_vector_file
from classifier.text.words import lengths_of, split_words
from kohate_core.batching import Ragged, spans
from kohate_core.errors import KohateError
from kohate_core.hangul import nfc, to_jamo

TEXTS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Vectors:
    words: list[str]
    """Lower case, NFC, the commonest first."""
    table: np.ndarray
    centre: np.ndarray
    """The mean vector of running text. All words share it, so it hides what sets them apart."""
    subwords: Subwords | None = None
    ngram_table: np.ndarray | None = None

    @staticmethod
    def load(path: Path | str) -> Vectors:
        """`path` is an `embed` folder, or a word2vec, GloVe or fastText file."""
        path = Path(path)
        if not path.is_dir():
            return Vectors.from_matrix(*read_vector_file(path))
        description = read_description(path)
        try:
            subwords = description["subwords"] and Subwords(**description["subwords"])
            return Vectors(description["words"], subwords=subwords, **load_file(path / VECTORS))
        except (OSError, SafetensorError, KeyError, TypeError) as error:
            raise damaged(path, error) from None

    @staticmethod
    def from_matrix(
        words: list[str], counts: np.ndarray, matrix: np.ndarray, shortest: int = 0, longest: int = 0
    ) -> Vectors:
        """`matrix` has a row for each word. fastText's goes on with n-grams, `shortest` to `longest` long."""
        # Text is read in lower case and NFC, so each word takes the vector of its commonest form.
        first_rows: dict[str, int] = {}
        for row, word in enumerate(words):
            first_rows.setdefault(nfc(word).lower(), row)
        rows = list(first_rows.values())
        table, subwords, ngram_table = matrix[rows], None, None
        if len(matrix) > len(words) and longest >= max(shortest, 1):
            decomposed = sum(nfc(word) != word for word in words)
            composed = sum(any("가" <= letter <= "힣" for letter in word) for word in words)
            ngram_table = matrix[len(words) :]
            as_spelt = Subwords(max(shortest, 1), longest, len(ngram_table), jamo=False)
            subwords = replace(as_spelt, jamo=decomposed >= composed)
            # A word's vector is the mean of its own row and those of its n-grams.
            for start, stop in spans(len(rows), TEXTS_AT_ONCE):
                ngrams = as_spelt.rows([words[row] for row in rows[start:stop]])
                table[start:stop] += _weighted_sums(ngram_table, ngrams, np.ones(len(ngrams.values)))
                table[start:stop] /= ngrams.lengths[:, None] + 1
        centre = (counts[rows] / counts[rows].sum()).astype(np.float32) @ table
        return Vectors(list(first_rows), table, centre, subwords, ngram_table)

    def save(self, folder: Path) -> None:
        """Write the vectors into `folder`, from which `load` can read them."""
        write_description(folder, {"subwords": self.subwords and asdict(self.subwords), "words": self.words})
        tensors = {"table": self.table, "centre": self.centre, "ngram_table": self.ngram_table}
        save_file({name: value for name, value in tensors.items() if value is not None}, folder / VECTORS)

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """A vector for each of `words`. An unknown one gets the mean of its n-grams, or else zeros."""
        rows = np.fromiter((self.index.get(word, -1) for word in words), np.int64, len(words))
        found, unknown = self.table[rows], np.flatnonzero(rows < 0)
        found[unknown] = 0
        if self.subwords and self.ngram_table is not None:
            ngrams = self.subwords.rows([words[position] for position in unknown.tolist()])
            shares = 1 / np.repeat(ngrams.lengths, ngrams.lengths)
            found[unknown] = _weighted_sums(self.ngram_table, ngrams, shares)
        return found

    def standardised(self, words: Sequence[str]) -> np.ndarray:
        """The vectors of `words`, centred and of length 1, as classifiers read them. Zeros stay zeros."""
        found = self.lookup(words)
        return _unit(found - self.centre) * found.any(axis=1, keepdims=True)

    def mean_vectors(self, texts: Sequence[str]) -> np.ndarray:
        """`[texts, width]`, each of length 1, or zeros for a text without a known word."""
        means = np.zeros((len(texts), self.table.shape[1]), dtype=np.float32)
        for start, stop in spans(len(texts), TEXTS_AT_ONCE):
            split = [split_words(text) for text in texts[start:stop]]
            distinct: dict[str, int] = {}
            rows = np.array([distinct.setdefault(word, len(distinct)) for word in chain(*split)], np.int64)
            # A long word is often several words typed without spaces, so it counts for more.
            weights = np.sqrt(lengths_of([to_jamo(word) for word in distinct]))[rows]
            table = self.standardised(list(distinct))
            means[start:stop] = _unit(_weighted_sums(table, Ragged(rows, lengths_of(split)), weights))
        return means

    def neighbours(self, word: str, count: int = 10) -> list[tuple[str, float]]:
        """The `count` words nearest to `word`, with their cosines."""
        return self._nearest([word], [1], count)

    def analogy(self, a: str, b: str, c: str, count: int = 10) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to these `count` words."""
        return self._nearest([a, b, c], [-1, 1, 1], count)

    def _nearest(self, asked: list[str], signs: list[int], count: int) -> list[tuple[str, float]]:
        if count < 1:
            raise KohateError(f"Cannot list {count} words. Ask for at least 1.")
        asked = [nfc(word).strip().lower() for word in asked]
        found = self.lookup(asked)
        for word, vector in zip(asked, found, strict=True):
            if not vector.any():
                raise KohateError(
                    f"'{word}' has no vector in this embedding. Try a commoner word, or train with "
                    "`--method fasttext`, which gives unseen words a vector."
                )
        cosines = _unit(self.table) @ _unit(np.array(signs, dtype=np.float32) @ _unit(found))
        best = np.argsort(-cosines, kind="stable")[: count + len(asked)]
        return [(self.words[row], float(cosines[row])) for row in best if self.words[row] not in asked][
            :count
        ]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _weighted_sums(table: np.ndarray, rows: Ragged, weights: np.ndarray) -> np.ndarray:
    from scipy.sparse import csr_array

    bounds = np.append(rows.starts, len(rows.values))
    return csr_array((weights.astype(np.float32), rows.values, bounds), (len(rows), len(table))) @ table
