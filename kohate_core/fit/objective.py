"""What `fit` trains."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

Outcome = tuple[Tensor, dict[str, Tensor]]
"""The loss, and named scalars to log."""


class Objective(nn.Module, ABC):
    """Owns the model. Every pass through it happens inside `forward`, where DDP and ZeRO see it.

    `fit` trains a deep copy, so an objective holds no data. Only trainable parameters are carried back
    and checkpointed, and each of them must get a gradient at every step.
    """

    @abstractmethod
    def forward(self, batch: Any, progress: float) -> Outcome:
        """`progress` runs from 0 to 1 over the steps."""

    def parameter_rates(self) -> dict[str, float]:
        """Multiples of the learning rate, by the prefix of a parameter's name."""
        return {}

    def muon_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon trains in place of AdamW."""
        return []
