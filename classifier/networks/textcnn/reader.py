"""What turns text into a TextCNN's inputs. It needs no torch, so an ONNX export runs without it."""

import json
from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from classifier.embeddings.subwords import Subwords, spelling_inputs
from classifier.linear.hashed import ngram_inputs
from classifier.text.words import as_matrix, code_points, lengths_of, split_words

DESCRIPTION = "textcnn.json"
WINDOW = 300
BATCH_CHARACTERS = 8192
FIRST_SYLLABLE, INITIALS, VOWELS, FINALS = ord("가"), 19, 21, 28
UNKNOWN = 1


def _word_ids(index: dict[str, int], sentences: Sequence[Sequence[str]], unknown: int) -> np.ndarray:
    return np.fromiter(map(index.get, chain(*sentences), repeat(unknown)), np.int64)


class WordIds:
    """Each word's row among the trained `words`, and what the pretrained embedding reads of it."""

    def __init__(self, words: list[str], pretrained: dict[str, Any] | None) -> None:
        """`pretrained` is what an embedder's `describe` gives."""
        described = pretrained or {}
        self.trained = {word: row for row, word in enumerate(words, UNKNOWN + 1)}
        self.elmo = described.get("elmo")
        self.table = {word: row for row, word in enumerate(described.get("words", []), 1)}
        self.subwords = described.get("subwords") and Subwords(**described["subwords"])

    def inputs(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        sentences = [split_words(text) for text in texts]
        lengths = lengths_of(sentences)
        arrays = {"words": as_matrix(_word_ids(self.trained, sentences, UNKNOWN), lengths)}
        if self.elmo:
            return arrays | spelling_inputs(self.elmo["alphabet"], sentences)
        if self.table:
            rows = _word_ids(self.table, sentences, unknown=0)
            arrays["vector_rows"] = as_matrix(rows, lengths)
        if self.subwords:
            words, unknown = list(chain(*sentences)), rows == 0
            # Bag 0 is empty, and stands for padding and for the words that the table has.
            ngrams = self.subwords.rows([words[position] for position in np.flatnonzero(unknown).tolist()])
            arrays["subword_bags"] = as_matrix(unknown.cumsum() * unknown, lengths)
            arrays["subword_rows"], arrays["subword_sizes"] = ngrams.values, np.append(0, ngrams.lengths)
            arrays["subword_shares"] = 1 / np.repeat(ngrams.lengths, ngrams.lengths).astype(np.float32)
        return arrays


class SyllableIds:
    """Four rows of an embedding for each character: its own, and those of a syllable's three jamo."""

    def __init__(self, characters: str) -> None:
        first_jamo = len(characters) + 2
        self.size = first_jamo + INITIALS + VOWELS + FINALS
        points = code_points([characters]).values
        syllables = np.arange(INITIALS * VOWELS * FINALS)
        # One entry for each code point. The last stands for all higher ones.
        self.rows = np.zeros((max(points.max(initial=0), 0xFFFF) + 2, 4), dtype=np.int32)
        self.rows[:, 0] = UNKNOWN
        self.rows[points, 0] = np.arange(UNKNOWN + 1, first_jamo)
        jamo = np.stack(np.unravel_index(syllables, (INITIALS, VOWELS, FINALS)), axis=1)
        self.rows[FIRST_SYLLABLE + syllables, 1:] = (
            jamo + first_jamo + np.array([0, INITIALS, INITIALS + VOWELS])
        )

    def inputs(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        points = code_points([text.lower() for text in texts])
        return {"syllables": as_matrix(self.rows.take(points.values, axis=0, mode="clip"), points.lengths)}


class TextCnnReader:
    window, batch_characters = WINDOW, BATCH_CHARACTERS

    def __init__(self, folder: Path) -> None:
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        self.words = WordIds(saved["words"], saved["pretrained"])
        self.syllables = SyllableIds(saved["characters"]) if saved["settings"]["syllable_widths"] else None
        self.buckets = saved["settings"]["ngram_buckets"]

    def collate(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        inputs = self.words.inputs(texts)
        if self.syllables:
            inputs |= self.syllables.inputs(texts)
        if self.buckets:
            inputs |= ngram_inputs(texts, self.buckets)
        return inputs
