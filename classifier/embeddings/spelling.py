"""Words as the jamo that ELMo reads. It needs no torch."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from classifier.text.words import as_matrix, lengths_of
from kohate_core.hangul import to_jamo

LONGEST_SPELLING = 20
UNKNOWN_LETTER = 1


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
