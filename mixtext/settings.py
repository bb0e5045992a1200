"""Settings of TMix and MixText."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kohate_core.settings import Settings


class MixTextSettings(Settings):
    guesses: Literal["ensemble", "online"] = "ensemble"
    """Who guesses the pool's labels: the fine-tuned network with the teacher, or the network at each step."""
    pool_rows: int = Field(100_000, ge=1)
    """The most raw comments in the pool. The masked LM and the vectors read more."""
    epochs: float = Field(3.0, gt=0)
    """Passes over the pool, each through other views. Distillation takes half as many."""
    unlabeled_ratio: float = Field(7.0, gt=0)
    """Unlabeled comments in a step for each labelled one."""
    unlabeled_weight: float = Field(6.0, ge=0)
    """Weight of the KL term on unlabeled rows."""
    ramp: float = Field(0.0, ge=0, le=1)
    """The share of the steps over which that weight rises from 0."""
    temperature: float = Field(0.5, gt=0)
    """Guesses are sharpened by this temperature."""
    alpha: float = Field(0.4, ge=0)
    """The mixing weight is the larger of λ and 1 − λ, with λ from Beta(alpha, alpha). 0 mixes nothing."""
    layers: tuple[int, ...] = ()
    """Layers to mix at, one drawn per step. Empty follows the depth: 7, 9 and 12 of 12."""
    views: int = Field(2, ge=0)
    """Views of each unlabeled comment in an online guess (the paper's K)."""
    view_weights: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """Weights of the source and of each view in an online guess. Empty weighs them equally."""
    entropy_weight: float = Field(0.0, ge=0)
    """Weight of the entropy of the predictions on unlabeled rows."""
    entropy_margin: float = Field(0.0, ge=0)
    """Entropy below this costs nothing."""

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if self.view_weights and (len(self.view_weights) != self.views + 1 or not self.view_weights[0]):
            raise ValueError(
                f"views is {self.views}, so view_weights needs {self.views + 1} numbers, the first above 0."
            )
        return self
