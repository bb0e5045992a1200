"""The shape of a model that can be stopped at a layer and continued, which is all that TMix needs."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

Inputs = dict[str, Tensor]


def as_tensors(arrays: dict[str, np.ndarray]) -> Inputs:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


class Stream(NamedTuple):
    states: Tensor
    """`[rows, positions, width]`, zero at padding. Pooled features have one position."""
    mask: Tensor
    """`[rows, positions]`: 0 at padding and 1 at tokens. After mixing, a weight between the two."""

    def mean(self) -> Tensor:
        weights = self.mask.to(self.states.dtype).unsqueeze(-1)
        return (self.states * weights).sum(1) / weights.sum(1).clamp_min(1e-6)


Hidden = tuple[Stream, ...]
"""One stream for each way in which the model reads a text, such as words and syllables."""


class LayeredModel(nn.Module, ABC):
    """Layer 0 is the embeddings' output, and layer `depth` is the input of the head."""

    depth: int
    lowest_mix_layer: int = 0
    """Layers up to this one are frozen, so nothing is gained by mixing below it."""

    @abstractmethod
    def default_mix_layers(self) -> tuple[int, ...]: ...

    @abstractmethod
    def run_to(self, inputs: Inputs, layer: int) -> Hidden: ...

    @abstractmethod
    def run_from(self, hidden: Hidden, layer: int) -> Tensor:
        """Logits, `[rows, labels]`."""

    def parameter_rates(self) -> dict[str, float]:
        """Multiples of the learning rate, by the prefix of a parameter's name."""
        return {}

    def forward(self, inputs: Inputs) -> Tensor:
        return self.run_from(self.run_to(inputs, self.depth), self.depth)
