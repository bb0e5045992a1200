"""Settings of TMix and MixText."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from kohate_core.settings import Settings


class MixTextSettings(Settings):
    layers: tuple[int, ...] = ()
    """Layers to mix at, one drawn per step. Empty follows the depth: 7, 9 and 12 of 12."""
    alpha: float = Field(0.4, gt=0)
    """The mixing weight is the larger of λ and 1 − λ, with λ drawn from Beta(alpha, alpha)."""
    unlabeled_ratio: float = Field(3.0, gt=0)
    """Unlabeled comments in a step for each labelled one. It shrinks as labels grow."""
    views: int = Field(1, ge=0)
    """Views of each unlabeled comment in a step (the paper's K)."""
    view_weights: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """Weights of the source and of each view in a guess. Empty weighs them equally."""
    temperature: float = Field(0.7, gt=0)
    """Guesses are sharpened by this temperature."""
    unlabeled_weight: float = Field(10.0, ge=0)
    """Weight of the KL term on unlabeled rows. It shrinks as labels grow."""
    ramp: float = Field(0.1, ge=0, le=1)
    """The share of the steps over which that weight rises from 0."""
    entropy_weight: float = Field(0.0, ge=0)
    """Weight of the entropy of the predictions on unlabeled rows."""
    entropy_margin: float = Field(0.0, ge=0)
    """Entropy below this costs nothing."""
    teacher_share: float = Field(0.5, ge=0, le=1)
    """The teacher's share of each guess at the last step; it starts at 1. 0 gives it none."""

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if self.view_weights and (len(self.view_weights) != self.views + 1 or not self.view_weights[0]):
            raise ValueError(
                f"views is {self.views}, so view_weights needs {self.views + 1} numbers, the first above 0."
            )
        return self
