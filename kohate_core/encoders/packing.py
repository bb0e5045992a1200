"""Batches with no padding. Tokens lie end to end, and are set out in rows only for attention."""

from bisect import bisect_left, insort
from dataclasses import dataclass
from functools import cached_property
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
class Padded:
    """A batch that is left as it is, `[rows, positions, ...]`."""

    allowed: Tensor
    """`[rows, 1, positions or 1, positions]`: which positions may attend to which."""

    @cached_property
    def bias(self) -> Tensor:
        return torch.where(self.allowed, 0.0, -torch.inf)

    def scatter(self, states: Tensor) -> Tensor:
        return states

    def gather(self, rows: Tensor) -> Tensor:
        return rows


@dataclass(frozen=True)
class Packing(Padded):
    """A batch as `[tokens, ...]`. For attention several comments share a row, unseen by one another."""

    mask: Tensor
    """`[rows, positions]` of the padded batch, true at tokens."""
    places: Tensor
    """Where each token lies in the flattened padded batch."""
    slots: Tensor
    """Where each token lies in the flattened shared rows."""
    tokens: Tensor
    """The token at each such slot. Spare slots hold the first, and no token attends to them."""

    @classmethod
    def of(cls, mask: Tensor) -> Self:
        """Tokens must fill each row from its start."""
        lengths = mask.sum(1).cpu().numpy()
        capacity = int(lengths.max())
        starts, bins = best_fit(lengths.tolist(), capacity)
        rows, positions = np.nonzero(np.arange(mask.shape[1]) < lengths[:, None])
        slots = starts[rows] + positions
        tokens, owners = np.zeros(bins * capacity, dtype=np.int64), np.full(bins * capacity, -1)
        tokens[slots], owners[slots] = np.arange(len(slots)), rows
        owner, *indices = (
            torch.from_numpy(values).to(mask.device, non_blocking=True)
            for values in (owners.reshape(bins, 1, -1), rows * mask.shape[1] + positions, slots, tokens)
        )
        return cls(owner[..., None] == owner[..., None, :], mask, *indices)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.places)

    def unpack(self, states: Tensor) -> Tensor:
        """The inverse of `pack`, with zeros at padding."""
        padded = states.new_zeros(self.mask.numel(), states.shape[-1])
        return padded.index_copy_(0, self.places, states).view(*self.mask.shape, -1)

    def scatter(self, states: Tensor) -> Tensor:
        return states.index_select(0, self.tokens).unflatten(0, (len(self.allowed), -1))

    def gather(self, rows: Tensor) -> Tensor:
        return rows.flatten(0, 1).index_select(0, self.slots)
