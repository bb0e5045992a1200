"""A linear model over hashed syllable and jamo n-grams, weighted as in TF-IDF."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from classifier.networks.bags import bag_sums
from classifier.text.words import code_points, ngram_hashes
from kohate_core.batching import Ragged, spans
from kohate_core.hangul import to_jamo
from kohate_core.layered import Inputs

SYLLABLE_NGRAMS, JAMO_NGRAMS = range(1, 4), range(2, 6)
MULTIPLIER = np.uint32(0x9E3779B1)
# Inputs have length 1 over hundreds of n-grams, so the path would learn too slowly at the common rate.
GAIN = 2.0
BUCKETS = 2**18
CHUNK_ROWS = 2048


class NgramBag(nn.Module):
    """Gives `[rows, labels]`. One weight for each label keeps the table small enough for dense steps."""

    idf: Tensor

    def __init__(self, buckets: int, label_count: int) -> None:
        super().__init__()
        self.buckets = buckets
        self.weight = nn.Parameter(torch.zeros(buckets, label_count))
        self.register_buffer("idf", torch.ones(buckets))

    def count_documents(self, texts: Sequence[str]) -> None:
        counts = np.zeros(self.buckets)
        for start, stop in spans(len(texts), CHUNK_ROWS):
            counts += np.bincount(self._distinct(texts[start:stop]).values, minlength=self.buckets)
        self.idf.copy_(torch.from_numpy(np.log((1 + len(texts)) / (1 + counts)) + 1))

    def matrix(self, texts: Sequence[str]) -> sparse.csr_array:
        """`[texts, buckets]`: the values that `forward` weighs."""
        idf, chunks = self.idf.cpu().numpy(), [sparse.csr_array((0, self.buckets), dtype=np.float32)]
        for start, stop in spans(len(texts), CHUNK_ROWS):
            ngrams = self._distinct(texts[start:stop])
            values = idf[ngrams.values]
            values /= np.repeat(np.sqrt(np.add.reduceat(values**2, ngrams.starts)), ngrams.lengths)
            places = ngrams.values.astype(np.int32), np.r_[ngrams.starts, len(values)].astype(np.int32)
            chunks.append(sparse.csr_array((values, *places), (len(ngrams), self.buckets)))
        return sparse.vstack(chunks, format="csr")

    @torch.no_grad()
    def add(self, weight: np.ndarray) -> None:
        """Add a linear model over the columns of `matrix`."""
        self.weight.add_(torch.from_numpy(weight).to(self.weight), alpha=1 / GAIN)

    def _distinct(self, texts: Sequence[str]) -> Ragged:
        """The buckets of each text, once each, so that a run of ㅋ does not drown the rest."""
        padded = [f" {text.lower()} " for text in texts]
        keys = [
            *self._keys(code_points(padded), SYLLABLE_NGRAMS),
            *self._keys(code_points([to_jamo(text) for text in padded]), JAMO_NGRAMS),
        ]
        ordered = np.sort(np.concatenate(keys))
        distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        sizes = np.diff(np.searchsorted(distinct, np.arange(len(texts) + 1) * self.buckets))
        return Ragged(distinct - np.repeat(np.arange(len(texts)) * self.buckets, sizes), sizes)

    def _keys(self, points: Ragged, sizes: range) -> list[np.ndarray]:
        """Each n-gram as `text * buckets + bucket`."""
        bases = np.repeat(np.arange(len(points)) * self.buckets, points.lengths)
        return [
            (bases + (hashes.astype(np.int64) * self.buckets >> 32))[whole]
            for hashes, whole in ngram_hashes(points, sizes, MULTIPLIER, 15)
        ]

    def collate(self, texts: Sequence[str]) -> Inputs:
        ngrams = self._distinct(texts)
        return {
            "ngram_rows": torch.from_numpy(ngrams.values),
            "ngram_sizes": torch.from_numpy(ngrams.lengths),
        }

    def forward(self, inputs: Inputs) -> Tensor:
        rows, sizes = inputs["ngram_rows"], inputs["ngram_sizes"]
        lengths = bag_sums(self.idf.float().square().unsqueeze(1), rows, sizes).sqrt()
        return bag_sums(self.weight, rows, sizes, self.idf[rows].to(self.weight.dtype)) * (GAIN / lengths)
