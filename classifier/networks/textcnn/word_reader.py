"""Text as a stream of word vectors, in each of Kim's four variants."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from classifier.networks.textcnn.embedders import Embedder
from classifier.networks.textcnn.reader import WordIds
from classifier.networks.textcnn.settings import TextCnnSettings
from kohate_core.layered import Inputs, as_tensors


class WordReader(nn.Module):
    """Tuning adds a trained offset to the frozen vector of each of `words`.

    That equals training the vectors themselves, but the optimizer need not carry the whole table.
    """

    def __init__(self, settings: TextCnnSettings, words: list[str], pretrained: Embedder | None) -> None:
        super().__init__()
        self.variant, self.words, self.pretrained = settings.variant, words, pretrained
        self.ids = WordIds(words, pretrained.describe() if pretrained else None)
        width = pretrained.width if pretrained else settings.random_width
        self.width = 2 * width if self.variant == "multichannel" else width
        if self.variant != "static":
            self.trained = nn.Embedding(len(words) + 2, width)
            bound = 0.0 if pretrained else 0.25
            nn.init.uniform_(self.trained.weight, -bound, bound)

    def collate(self, texts: Sequence[str]) -> Inputs:
        return as_tensors(self.ids.inputs(texts))

    def forward(self, inputs: Inputs) -> Tensor:
        if self.pretrained is None:
            return self.trained(inputs["words"])
        frozen = self.pretrained(inputs)
        if self.variant == "static":
            return frozen
        tuned = frozen + self.trained(inputs["words"])
        return torch.cat([frozen, tuned], dim=-1) if self.variant == "multichannel" else tuned
