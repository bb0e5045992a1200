"""A network's linear path over hashed n-grams."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from classifier.linear.hashed import ngram_inputs
from classifier.networks.bags import bag_sums
from kohate_core.layered import Inputs, as_tensors

# A comment's hundreds of n-grams share a vector of length 1, so each has a tiny gradient. This factor lets
# the path learn as fast as the rest of the network.
GAIN = 2.0


class NgramBag(nn.Module):
    """Gives `[rows, labels]`. One weight for each label keeps the table small enough for dense steps."""

    idf: Tensor

    def __init__(self, buckets: int, label_count: int) -> None:
        super().__init__()
        self.buckets = buckets
        self.weight = nn.Parameter(torch.zeros(buckets, label_count))
        self.register_buffer("idf", torch.ones(buckets))

    def collate(self, texts: Sequence[str]) -> Inputs:
        return as_tensors(ngram_inputs(texts, self.buckets))

    def forward(self, inputs: Inputs) -> Tensor:
        rows, sizes = inputs["ngram_rows"], inputs["ngram_sizes"]
        lengths = bag_sums(self.idf.float().square().unsqueeze(1), rows, sizes).sqrt()
        return bag_sums(self.weight, rows, sizes, self.idf[rows].to(self.weight.dtype)) * (GAIN / lengths)
