"""Sums over bags of table rows, where the bags lie end to end."""

import torch
from torch import Tensor
from torch.nn import functional


def bag_sums(table: Tensor, rows: Tensor, sizes: Tensor, weights: Tensor | None = None) -> Tensor:
    """`[bags, width]`. An empty bag sums to zero."""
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
