"""Reading word2vec, GloVe and fastText files."""

import gzip
import struct
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kohate_core.errors import KohateError

FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
PICKLE_MAGIC = b"\x80"


class VectorFile(NamedTuple):
    """The arguments of `Vectors.from_matrix`."""

    words: list[str]
    counts: np.ndarray
    matrix: np.ndarray
    shortest: int = 0
    longest: int = 0


def read_vector_file(path: Path) -> VectorFile:
    """The format is told from the content. A name that ends in `.gz` is unpacked."""
    if not path.is_file():
        raise KohateError(
            f"There is no embedding at {path}. Check the path, or make one with `kohate embed`."
        )
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            start = file.read(len(FASTTEXT_MAGIC))
            if start.startswith(PICKLE_MAGIC):
                raise KohateError(
                    f"{path} is a pickle, which can run code when it is loaded. "
                    "If you trust it, load it in gensim and write it out with `save_word2vec_format`."
                )
            file.seek(0)
            vectors = _read_fasttext(file) if start == FASTTEXT_MAGIC else _read_word2vec(file)
        if not vectors.matrix.size or not np.isfinite(vectors.matrix).all():
            raise ValueError("it holds no vectors, or values that are not finite")
    except (OSError, ValueError, EOFError, LookupError, MemoryError, struct.error) as error:
        raise KohateError(
            f"Cannot read {path} as word vectors ({error}). Give a word2vec file (text or binary), "
            "a GloVe text file, a fastText .bin or .vec file, or a folder that `kohate embed` wrote."
        ) from None
    return vectors


def _read_word2vec(file: BufferedIOBase) -> VectorFile:
    """A GloVe file is word2vec's text without the first line, which gives the shape."""
    first, second = file.readline(1 << 20), file.readline(1 << 20)
    header = first.split()
    if len(header) == 2 and all(field.isdigit() for field in header):
        rows, width = map(int, header)
        start, is_text = len(first), _is_text_row(second, width)
    else:
        file.seek(0)
        rows, width, start, is_text = sum(1 for line in file if line.strip()), len(header) - 1, 0, True
    file.seek(start)
    words, table = [], np.empty((rows, width), np.float32)
    for row, vector in enumerate(table, 1):
        words.append(_read_word(file, b" ").lstrip("\r\n"))
        values = file.readline().split() if is_text else np.frombuffer(file.read(4 * width), "<f4")
        if len(values) != width:
            raise ValueError(f"word {row} has {len(values)} values in place of {width}")
        vector[:] = values
    # These files list the commonest word first, and hold no counts.
    return VectorFile(words, np.arange(rows, 0, -1), table)


def _is_text_row(line: bytes, width: int) -> bool:
    try:
        return len([float(field) for field in line.split()[1:]]) == width
    except ValueError:
        return False


def _read_fasttext(file: BufferedIOBase) -> VectorFile:
    """The library's own loader cannot unpack a file, and does not check for one that was cut short."""
    shortest, longest, size, labels, pruned = struct.unpack("<44x2i12xi4xi8xq", file.read(92))
    if labels or pruned > 0:
        raise ValueError("it is a fastText classifier")
    words, counts = [], list[int]()
    for _ in range(size):
        words.append(_read_word(file, b"\0"))
        counts += struct.unpack("<qx", file.read(9))
    rows, width = struct.unpack("<x2q", file.read(17))
    matrix = np.empty((rows, width), "<f4")
    if file.readinto(matrix.data) < matrix.nbytes:
        raise EOFError("it is cut short")
    return VectorFile(words, np.array(counts), matrix, shortest, longest)


def _read_word(file: BufferedIOBase, end: bytes) -> str:
    word = bytearray()
    while (byte := file.read(1)) != end:
        if not byte:
            raise EOFError("it is cut short")
        word += byte
    # The original tools cut a long word at a number of bytes, which may be inside a letter.
    return word.decode(errors="backslashreplace")
