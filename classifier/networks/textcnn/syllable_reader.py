"""Text as a stream of characters, which reads the same however it is split into words."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from classifier.networks.textcnn.reader import SyllableIds
from kohate_core.layered import Inputs, as_tensors


class SyllableReader(nn.Module):
    """A syllable's vector is its own plus those of its three jamo, so a rare or misspelt one has some."""

    def __init__(self, characters: str, width: int) -> None:
        super().__init__()
        self.characters, self.width, self.ids = characters, width, SyllableIds(characters)
        self.embedding = nn.Embedding(self.ids.size, width)
        with torch.no_grad():
            self.embedding.weight.mul_(0.1)

    def collate(self, texts: Sequence[str]) -> Inputs:
        return as_tensors(self.ids.inputs(texts))

    def forward(self, inputs: Inputs) -> Tensor:
        return self.embedding(inputs["syllables"]).sum(2)
