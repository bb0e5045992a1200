"""Several comments in one row of a batch, with no attention across them and almost no padding."""

from bisect import bisect_left, insort
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor


def best_fit(lengths: list[int], capacity: int) -> tuple[np.ndarray, int]:
    """Each row's first slot when rows are packed into bins, longest first, and the number of bins."""
    starts = np.empty(len(lengths), dtype=np.int64)
    free: list[tuple[int, int]] = []
    bins = 0
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        place = bisect_left(free, (lengths[row], 0))
        if place == len(free):
            room, number = capacity, bins
            bins += 1
        else:
            room, number = free.pop(place)
        starts[row] = (number + 1) * capacity - room
        insort(free, (room - lengths[row], number))
    return starts, bins


@dataclass(frozen=True)
class Packing:
    mask: Tensor
    """`[rows, positions]`, true at tokens."""
    slots: Tensor
    """`[rows, positions]`: where each token lies among the flattened bins."""
    allowed: Tensor
    """`[bins, 1, capacity, capacity]`: which slots may attend to which."""

    @classmethod
    def of(cls, mask: Tensor) -> Self:
        """Tokens must fill each row from its start."""
        lengths = mask.sum(1).tolist()
        capacity = max(lengths)
        starts, bins = best_fit(lengths, capacity)
        slots = (torch.from_numpy(starts)[:, None] + torch.arange(mask.shape[1])).to(mask.device)
        owners = torch.full((bins * capacity,), -1, device=mask.device)
        owners[slots[mask]] = mask.nonzero()[:, 0]
        owners = owners.view(bins, 1, capacity)
        return cls(mask, slots, owners[..., None] == owners[..., None, :])

    def pack(self, padded: Tensor) -> Tensor:
        """`[rows, positions, ...]` as `[bins, capacity, ...]`."""
        bins, _, capacity, _ = self.allowed.shape
        rest = padded.shape[2:]
        tokens = padded.flatten(0, 1).index_select(0, self.mask.flatten().nonzero()[:, 0])
        packed = padded.new_zeros(bins * capacity, *rest).index_copy(0, self.slots[self.mask], tokens)
        return packed.view(bins, capacity, *rest)

    def unpack(self, packed: Tensor) -> Tensor:
        """The inverse of `pack`, with zeros at padding."""
        tokens = packed.flatten(0, 1).index_select(0, self.slots[self.mask])
        padded = packed.new_zeros(self.mask.numel(), packed.shape[-1])
        return padded.index_copy(0, self.mask.flatten().nonzero()[:, 0], tokens).view(*self.mask.shape, -1)
