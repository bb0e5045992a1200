"""Words as their parts, with no torch: fastText's hashed character n-grams, and the jamo that ELMo reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from classifier.text.words import as_matrix, code_points, lengths_of, room_left
from kohate_core.batching import Ragged
from kohate_core.hangul import to_jamo

FNV_OFFSET, FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)
LONGEST_SPELLING = 20
UNKNOWN_LETTER = 1


@dataclass(frozen=True)
class Subwords:
    shortest: int
    longest: int
    buckets: int
    jamo: bool
    """Whether syllables are split first. Vectors from elsewhere are usually trained on whole ones."""

    def rows(self, words: Sequence[str]) -> Ragged:
        """Each word's rows in the n-gram table."""
        marked = [f"<{to_jamo(word) if self.jamo else word}>" for word in words]
        characters = code_points(marked)
        room = room_left(characters)
        wanted = np.arange(1, self.longest + 1) <= room[:, None]
        wanted[:, : self.shortest - 1] = False
        # fastText puts < and > around a word, and counts neither as an n-gram by itself.
        wanted[characters.starts, 0] = wanted[room == 1, 0] = False
        hashes = _fnv_of_prefixes("".join(marked), self.longest)
        counts = np.add.reduceat(wanted.ravel(), characters.starts * self.longest, dtype=np.int64)
        return Ragged((hashes[wanted] % np.uint32(self.buckets)).astype(np.int64), counts)


def _fnv_of_prefixes(text: str, longest: int) -> np.ndarray:
    """`[start, n - 1]` is the FNV-1a hash of the UTF-8 bytes of the n characters from `start`."""
    # fastText reads bytes as signed, and its files can only be matched by doing the same.
    data = np.frombuffer(text.encode("utf-8", "surrogatepass") + bytes(longest + 4), dtype=np.int8)
    starts = np.flatnonzero(data >= -64)
    sizes, starts = np.diff(starts)[: len(text) + longest], starts[: len(text) + longest]
    # XOR with 0 and a factor of 1 leave a hash as it is, which stands in for the bytes a character lacks.
    steps = [
        (data[starts + byte].astype(np.uint32) * present, np.where(present, FNV_PRIME, np.uint32(1)))
        for byte in range(sizes.max())
        for present in [sizes > byte]
    ]
    hashes = np.empty((len(text), longest), dtype=np.uint32)
    running = np.full(len(text), FNV_OFFSET)
    for offset in range(longest):
        for values, factors in steps:
            running ^= values[offset : offset + len(text)]
            running *= factors[offset : offset + len(text)]
        hashes[:, offset] = running
    return hashes


def spelling_inputs(alphabet: str, sentences: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """Each distinct word is spelt once. `spelling_rows` points at it, and at row 0 for padding."""
    letter_ids = {letter: row for row, letter in enumerate(alphabet, UNKNOWN_LETTER + 1)}
    distinct = {"": 0}
    rows = np.array([distinct.setdefault(word, len(distinct)) for word in chain(*sentences)], np.int64)
    spellings = [f"<{to_jamo(word)}>"[:LONGEST_SPELLING] for word in distinct]
    letters = np.array([letter_ids.get(letter, UNKNOWN_LETTER) for letter in "".join(spellings)])
    return {
        "spellings": as_matrix(letters, lengths_of(spellings)),
        "spelling_rows": as_matrix(rows, lengths_of(sentences)),
    }
