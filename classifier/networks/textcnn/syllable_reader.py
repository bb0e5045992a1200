"""Text as a stream of characters, which reads the same however it is split into words."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from classifier.text.words import as_matrix, code_points
from kohate_core.layered import Inputs

FIRST_SYLLABLE, INITIALS, VOWELS, FINALS = ord("가"), 19, 21, 28
UNKNOWN = 1


class SyllableReader(nn.Module):
    """A syllable's vector is its own plus those of its three jamo, so a rare or misspelt one has some."""

    def __init__(self, characters: str, width: int) -> None:
        super().__init__()
        self.characters, self.width = characters, width
        first_jamo = len(characters) + 2
        self.embedding = nn.Embedding(first_jamo + INITIALS + VOWELS + FINALS, width)
        with torch.no_grad():
            self.embedding.weight.mul_(0.1)
        points = code_points([characters]).values
        syllables = np.arange(INITIALS * VOWELS * FINALS)
        # The embedding's four rows for each code point. The last entry stands for all higher ones.
        self.rows = np.zeros((max(points.max(initial=0), 0xFFFF) + 2, 4), dtype=np.int32)
        self.rows[:, 0] = UNKNOWN
        self.rows[points, 0] = np.arange(UNKNOWN + 1, first_jamo)
        jamo = np.stack(np.unravel_index(syllables, (INITIALS, VOWELS, FINALS)), axis=1)
        self.rows[FIRST_SYLLABLE + syllables, 1:] = (
            jamo + first_jamo + np.array([0, INITIALS, INITIALS + VOWELS])
        )

    def collate(self, texts: Sequence[str]) -> Inputs:
        points = code_points([text.lower() for text in texts])
        rows = self.rows.take(points.values, axis=0, mode="clip")
        return {"syllables": torch.from_numpy(as_matrix(rows, points.lengths))}

    def forward(self, inputs: Inputs) -> Tensor:
        return self.embedding(inputs["syllables"]).sum(2)
