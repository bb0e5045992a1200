"""The share of a corpus that an embedding is trained on."""

from collections.abc import Iterator, Sequence

import numpy as np

from classifier.text.words import split_words
from kohate_core.hangul import to_jamo

BLOCK = 32


class Sentences:
    """Up to `most` texts as lists of words, read anew from the corpus on every pass.

    Short blocks are drawn in random order. That is kind to a memory map, and mixes the corpus's sources.
    """

    def __init__(self, texts: Sequence[str], most: int, seed: int, jamo: bool = False) -> None:
        self.texts, self.most, self.jamo = texts, most, jamo
        self.starts = np.random.default_rng(seed).permutation(np.arange(0, len(texts), BLOCK)).tolist()

    def __len__(self) -> int:
        return min(len(self.texts), self.most)

    def __iter__(self) -> Iterator[list[str]]:
        left = len(self)
        for start in self.starts:
            for text in self.texts[start : start + min(BLOCK, left)]:
                left -= 1
                yield [to_jamo(word) for word in split_words(text)] if self.jamo else split_words(text)
            if not left:
                return
