"""Vectors that gensim holds: fresh from training, or from a word2vec, GloVe or fastText file."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from classifier.embeddings.subwords import Subwords
from classifier.embeddings.vectors import Vectors
from kohate_core.errors import KohateError
from kohate_core.hangul import nfc

FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
PICKLE_MAGIC = b"\x80"


def from_gensim(keyed: Any) -> Vectors:
    # Text is read in lower case and NFC, so each word takes the vector of its commonest form.
    first_rows: dict[str, int] = {}
    for row, word in enumerate(keyed.index_to_key):
        if word is not None:  # gensim leaves such a gap for each repeated word of a file.
            first_rows.setdefault(nfc(word).lower(), row)
    rows = list(first_rows.values())
    words, table = list(first_rows), keyed.vectors[rows]
    counts = keyed.expandos["count"][rows]
    centre = (counts / counts.sum()).astype(np.float32) @ table
    if not getattr(keyed, "bucket", 0) or keyed.max_n < max(keyed.min_n, 1):
        return Vectors(words, table, centre)
    decomposed = sum(nfc(word) != word for word in keyed.index_to_key)
    composed = sum(any("가" <= letter <= "힣" for letter in word) for word in keyed.index_to_key)
    subwords = Subwords(max(keyed.min_n, 1), keyed.max_n, keyed.bucket, jamo=decomposed >= composed)
    return Vectors(words, table, centre, subwords, keyed.vectors_ngrams)


def read_outside(path: Path) -> Vectors:
    """The format is told from the content. A name that ends in `.gz` is unpacked."""
    if not path.is_file():
        raise KohateError(
            f"There is no embedding at {path}. Check the path, or make one with `kohate embed`."
        )
    try:
        vectors = from_gensim(_read(path.resolve()))
        if not vectors.table.size or not np.isfinite(vectors.table).all():
            raise ValueError("it holds no vectors, or values that are not finite")
    except (OSError, ValueError, EOFError, LookupError, AssertionError, TypeError, MemoryError) as error:
        raise KohateError(
            f"Cannot read {path} as word vectors ({error}). Give a word2vec file (text or binary), "
            "a GloVe text file, a fastText .bin or .vec file, or a folder that `kohate embed` wrote."
        ) from None
    return vectors


def _read(path: Path) -> Any:
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors

    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        first, second = file.readline(1 << 20), file.readline(1 << 20)
    if first.startswith(FASTTEXT_MAGIC):
        return load_facebook_vectors(str(path))
    if first.startswith(PICKLE_MAGIC):
        raise KohateError(
            f"{path} is a pickle, which can run code when it is loaded. "
            "If you trust it, load it in gensim and write it out with `save_word2vec_format`."
        )
    header = first.split()
    has_header = len(header) == 2 and all(field.isdigit() for field in header)
    binary = has_header and not _is_text_row(second, int(header[1]))
    return KeyedVectors.load_word2vec_format(str(path), binary=binary, no_header=not has_header)


def _is_text_row(line: bytes, width: int) -> bool:
    try:
        return len([float(field) for field in line.split()[1:]]) == width
    except ValueError:
        return False
