"""Sums over bags of table rows, and a network's linear path over hashed n-grams."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from classifier.linear.hashed import ngram_inputs
from kohate_core.layered import Inputs, as_tensors

# A comment's hundreds of n-grams share a vector of length 1, so each has a tiny gradient. This factor lets
# the path learn as fast as the rest of the network.
GAIN = 2.0


def bag_sums(table: Tensor, rows: Tensor, sizes: Tensor, weights: Tensor | None = None) -> Tensor:
    """`[bags, width]`, where the bags' `rows` lie end to end. An empty bag sums to zero."""
    if not torch.compiler.is_exporting():
        return functional.embedding_bag(
            rows, table, sizes.cumsum(0) - sizes, mode="sum", per_sample_weights=weights
        )
    # ONNX has no such operator, and the exporter's stand-in loops over the bags.
    values = functional.embedding(rows, table).float()
    if weights is not None:
        values = values * weights.unsqueeze(1)
    starts = sizes.new_zeros(rows.shape[0] + 1).scatter_add(0, sizes.cumsum(0), torch.ones_like(sizes))
    owners = starts.cumsum(0)[:-1].unsqueeze(1).expand_as(values)
    return values.new_zeros(sizes.shape[0], table.shape[1]).scatter_add(0, owners, values)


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
