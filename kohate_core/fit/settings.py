"""Settings of the training loop."""

import math
from typing import ClassVar

from pydantic import Field

from kohate_core.settings import Precision, Settings


class StepSettings(Settings):
    """What each model has of its own."""

    batch_size: int = Field(32, ge=1)
    """Rows in one optimizer step, summed over ranks and accumulation rounds."""
    accumulation: int = Field(1, ge=1)
    """Rounds that each rank splits its share of a batch into, to save memory."""
    epochs: float = Field(3.0, gt=0)
    """Passes over the data, which `min_steps` and `max_steps` bound."""
    min_steps: int = Field(1, ge=1)
    """Small data gets at least this many steps."""
    max_steps: int | None = Field(None, ge=1)
    """The most steps. It overrules `min_steps`."""
    learning_rate: float | None = Field(None, gt=0)
    """The peak rate, between a linear warm-up and a linear decay. Unset, it follows the encoder's size."""
    evaluations: int = Field(10, ge=1)
    """How often the run is validated, at even intervals."""

    def total_steps(self, rows: int) -> int:
        steps = max(self.min_steps, math.ceil(self.epochs * math.ceil(rows / self.batch_size)))
        return min(steps, self.max_steps or steps)


class LoopSettings(Settings):
    """What all models share."""

    warmup: float = Field(0.1, ge=0, le=1)
    """The share of steps spent on warm-up."""
    weight_decay: float = Field(0.01, ge=0)
    """Applied to matrices, not to biases and norms."""
    patience: int | None = Field(5, ge=1)
    """Stop after this many evaluations without gain."""
    precision: Precision = "auto"
    """`auto` is bf16 where the hardware has it, and fp16 on an older GPU. DeepSpeed's config overrules it."""
    save_seconds: float = Field(180.0, ge=0)
    """Time between checkpoints; 0 saves after every step."""
    trackers: tuple[str, ...] = ()
    """accelerate trackers to log to, such as `["tensorboard"]`."""

    def of(self, steps: StepSettings, average: float = 0.0, rate: float = 1e-3) -> FitSettings:
        """`rate` is the learning rate where `steps` has none."""
        chosen = dict(steps) | {"learning_rate": steps.learning_rate or rate}
        return FitSettings(**dict(self), **chosen, average=average)


class FitSettings(StepSettings, LoopSettings):
    learning_rate: float = Field(1e-3, gt=0)
    average: float = 0.0
    """Keep a moving average of the weights over about this share of the steps."""
    epsilon: ClassVar[float] = 1e-6

    def rate_factor(self, step: int, total: int) -> float:
        warmup = round(self.warmup * total)
        return (step + 1) / warmup if step < warmup else (total - step) / (total - warmup)
