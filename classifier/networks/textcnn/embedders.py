"""A TextCNN's input layers. Each gives `[rows, words or syllables, width]`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from classifier.embeddings.elmo import Elmo, ElmoShape
from classifier.embeddings.subwords import Subwords
from classifier.embeddings.vectors import Vectors
from classifier.linear.bag import bag_sums
from classifier.networks.textcnn.reader import SyllableIds, WordIds
from classifier.networks.textcnn.settings import TextCnnSettings
from kohate_core.layered import Inputs, as_tensors

# Word vectors are scaled so that their entries have this standard deviation.
VECTOR_STD = 0.5


class TableEmbedder(nn.Module):
    """word2vec, GloVe or fastText. The tables are in half precision, as they are most of a saved model."""

    table: Tensor
    ngram_table: Tensor
    centre: Tensor

    def __init__(self, words: list[str], width: int, subwords: Subwords | None) -> None:
        super().__init__()
        self.words, self.width, self.subwords = words, width, subwords
        self.register_buffer("table", torch.zeros(len(words) + 1, width, dtype=torch.half))
        self.register_buffer("centre", torch.zeros(width))
        if subwords:
            self.register_buffer("ngram_table", torch.zeros(subwords.buckets, width, dtype=torch.half))

    @staticmethod
    def of(vectors: Vectors, words: list[str]) -> TableEmbedder:
        """Keep the vectors of `words`, and the n-grams for all others."""
        embedder = TableEmbedder(words, vectors.table.shape[1], vectors.subwords)
        embedder.table[1:] = torch.from_numpy(vectors.lookup(words))
        embedder.centre.copy_(torch.from_numpy(vectors.centre))
        if vectors.subwords:
            embedder.ngram_table.copy_(torch.from_numpy(vectors.ngram_table))
        return embedder

    def describe(self) -> dict[str, Any]:
        return {"width": self.width, "subwords": self.subwords and asdict(self.subwords), "words": self.words}

    def forward(self, inputs: Inputs) -> Tensor:
        found = functional.embedding(inputs["vector_rows"], self.table).float()
        if self.subwords:
            # Each n-gram's vector is divided before the sum, since a long word's plain sum can overflow half
            # precision.
            shares = inputs["subword_shares"].to(self.ngram_table.dtype)
            means = bag_sums(self.ngram_table, inputs["subword_rows"], inputs["subword_sizes"], shares)
            found = found + functional.embedding(inputs["subword_bags"], means.float())
        has_vector = found.abs().amax(-1, keepdim=True) > 0
        return functional.normalize(found - self.centre, dim=-1) * (
            has_vector * (VECTOR_STD * self.width**0.5)
        )


class ElmoEmbedder(nn.Module):
    """A learnt, softmax-weighted mix of a frozen ELMo's layers."""

    def __init__(self, elmo: Elmo) -> None:
        super().__init__()
        self.elmo, self.width = elmo.requires_grad_(False), 2 * elmo.shape.width
        self.layer_logits = nn.Parameter(torch.zeros(elmo.shape.layers + 1))
        self.scale = nn.Parameter(torch.tensor([VECTOR_STD]))

    def describe(self) -> dict[str, Any]:
        return {"elmo": asdict(self.elmo.shape)}

    def forward(self, inputs: Inputs) -> Tensor:
        layers = functional.layer_norm(self.elmo(inputs), (self.width,))
        return self.scale * (self.layer_logits.softmax(0).view(-1, 1, 1, 1) * layers).sum(0)


Embedder = TableEmbedder | ElmoEmbedder


def described_embedder(description: dict[str, Any]) -> Embedder:
    """An embedder of the shape that `describe` gave, waiting for its weights."""
    if "elmo" in description:
        return ElmoEmbedder(Elmo(ElmoShape(**description["elmo"])))
    subwords = description["subwords"] and Subwords(**description["subwords"])
    return TableEmbedder(description["words"], description["width"], subwords)


class WordReader(nn.Module):
    """Text as word vectors, in each of Kim's four variants.

    Tuning adds a trained offset to the frozen vector of each of `words`. That equals training the vectors
    themselves, but the optimizer need not carry the whole table.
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


class SyllableReader(nn.Module):
    """Text as characters, which reads the same however it is split into words.

    A syllable's vector is its own plus those of its three jamo, so a rare or misspelt one has some.
    """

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
