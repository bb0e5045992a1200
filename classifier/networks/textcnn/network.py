"""The TextCNN: convolutions over words and over syllables, beside a linear path over n-grams."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from classifier.linear.bag import NgramBag
from classifier.networks.base import Network
from classifier.networks.convolution import ConvolutionBlock
from classifier.networks.textcnn.embedders import Embedder, SyllableReader, WordReader, described_embedder
from classifier.networks.textcnn.reader import BATCH_CHARACTERS, DESCRIPTION, WINDOW
from classifier.networks.textcnn.settings import TextCnnSettings
from kohate_core.layered import Hidden, Inputs, Stream
from kohate_core.storage.atomic import write_json

MEAN_VECTOR_STD = 0.5
NGRAM_SHARE = 0.3


class MaxNormLinear(nn.Linear):
    """Rescales long rows as it reads them, since under ZeRO nothing may edit weights between steps."""

    def __init__(self, in_width: int, out_width: int, max_norm: float | None) -> None:
        super().__init__(in_width, out_width)
        self.max_norm = max_norm

    def limited(self) -> Tensor:
        weight: Tensor = self.weight
        if self.max_norm is None:
            return weight
        return weight * (self.max_norm / weight.norm(dim=1, keepdim=True).clamp_min(self.max_norm))

    def forward(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.limited(), self.bias)


class TextCnn(Network):
    """Layer 0 holds words and syllables, and layer 1 their pooled features. N-gram logits follow both."""

    output: MaxNormLinear
    depth = 1
    window = WINDOW
    batch_characters = BATCH_CHARACTERS

    def __init__(
        self,
        settings: TextCnnSettings,
        label_count: int,
        words: list[str],
        characters: str,
        pretrained: Embedder | None,
    ) -> None:
        super().__init__()
        self.settings, self.label_count = settings, label_count
        self.words = WordReader(settings, words, pretrained)
        self.word_filters = ConvolutionBlock(
            self.words.width, settings.widths, settings.filters, settings.pooling
        )
        width = self.word_filters.out_width + settings.mean_path * self.words.width
        self.syllables, self.ngrams = None, None
        if settings.syllable_widths:
            self.syllables = SyllableReader(characters, settings.syllable_width)
            self.syllable_filters = ConvolutionBlock(
                settings.syllable_width, settings.syllable_widths, settings.syllable_filters, settings.pooling
            )
            width += self.syllable_filters.out_width
        if settings.ngram_buckets:
            self.ngrams = NgramBag(settings.ngram_buckets, label_count)
        self.output = MaxNormLinear(width, label_count, settings.max_norm)
        with torch.no_grad():
            self.output.weight.mul_(0.1)

    def default_mix_layers(self) -> tuple[int, ...]:
        return (1,)

    def collate(self, texts: Sequence[str]) -> Inputs:
        inputs = self.words.collate(texts)
        if self.syllables:
            inputs |= self.syllables.collate(texts)
        if self.ngrams:
            inputs |= self.ngrams.collate(texts)
        return inputs

    def run_to(self, inputs: Inputs, layer: int) -> Hidden:
        streams = self._read(inputs)
        if layer == 1:
            streams = (_one_position(self._pool(streams)),)
        return (*streams, _one_position(self.ngrams(inputs))) if self.ngrams else streams

    def run_from(self, hidden: Hidden, layer: int) -> Tensor:
        features = self._pool(hidden) if layer == 0 else hidden[0].states.squeeze(1)
        logits = self.output(functional.dropout(features, self.settings.dropout, self.training))
        if not self.ngrams:
            return logits
        ngram_logits = hidden[-1].states.squeeze(1).to(logits.dtype)
        if not self.training:
            return (logits + ngram_logits) / 2
        # Each row trains one path. Trained as a sum, each would only patch the other's errors.
        # Trained apart, they are an ensemble.
        return torch.where(torch.rand_like(logits[:, :1]) < NGRAM_SHARE, ngram_logits, logits)

    def features(self, inputs: Inputs) -> Tensor:
        """The n-gram path is not among them: it goes round `output`."""
        return self._pool(self._read(inputs))

    def _read(self, inputs: Inputs) -> Hidden:
        words = self._masked(self.words(inputs), inputs["words"] > 0)
        if not self.syllables:
            return (words,)
        return words, self._masked(self.syllables(inputs), inputs["syllables"][..., 0] > 0)

    def _masked(self, states: Tensor, present: Tensor) -> Stream:
        if self.training:
            present = present & (torch.rand_like(present, dtype=torch.float) >= self.settings.token_dropout)
        dtype = self.output.weight.dtype
        return Stream(states.to(dtype) * present.unsqueeze(-1), present.to(dtype))

    def _pool(self, streams: Hidden) -> Tensor:
        pooled = [self.word_filters(streams[0])]
        if self.settings.mean_path:
            direction = functional.normalize(streams[0].mean(), dim=1, eps=1e-3)
            pooled.append(direction * (MEAN_VECTOR_STD * self.words.width**0.5))
        if self.syllables:
            pooled.append(self.syllable_filters(streams[1]))
        return torch.cat([part.to(self.output.weight.dtype) for part in pooled], dim=1)

    def save_description(self, folder: Path) -> None:
        description = {
            "settings": self.settings.model_dump(),
            "label_count": self.label_count,
            "characters": self.syllables.characters if self.syllables else "",
            "words": self.words.words,
            "pretrained": self.words.pretrained.describe() if self.words.pretrained else None,
        }
        write_json(folder / DESCRIPTION, description)

    @classmethod
    def from_description(cls, folder: Path) -> Self:
        saved = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        pretrained = saved["pretrained"] and described_embedder(saved["pretrained"])
        settings = TextCnnSettings(**saved["settings"])
        return cls(settings, saved["label_count"], saved["words"], saved["characters"], pretrained)


def _one_position(features: Tensor) -> Stream:
    return Stream(features.unsqueeze(1), torch.ones_like(features[:, :1]))
