"""Settings of masked-LM training."""

from typing import Literal

from pydantic import Field

from kohate_core.encoders.hub import DEFAULT_MODEL
from kohate_core.fit.settings import StepSettings
from kohate_core.settings import Settings

SCRATCH = "scratch"
DEV_SHARE = 0.1


class ScratchSettings(Settings):
    vocabulary: int = Field(8000, ge=100)
    """Size of the tokenizer that `model = "scratch"` learns."""
    layers: int = Field(3, ge=1)
    """Layers of that model."""
    width: int = Field(192, ge=32, multiple_of=32)
    """Its hidden size."""


class MlmSettings(Settings):
    model: str = DEFAULT_MODEL
    """A folder, a hub name, `name@revision`, `starter`, or `scratch` for a new model in any language."""
    mask_rate: float = Field(0.15, gt=0, le=1)
    """The share of tokens to predict: 80% are masked, 10% are made random and 10% stay."""
    max_tokens: int = Field(100, ge=3)
    """Longer comments are split into pieces of this length, special tokens included."""
    dev_rows: int | None = Field(2000, ge=1)
    """A tenth of the comments is held out, with fixed masks, up to this many."""
    new_head: Literal["prepared", "random"] = "prepared"
    """A discriminator's new head. `prepared` starts it from token frequencies and trains it first."""
    token_budget: int | None = Field(None, ge=1)
    """Stop after about this many tokens, so that a large heap of long comments takes a bounded time."""
    scratch: ScratchSettings = ScratchSettings()
    fit: StepSettings = StepSettings(batch_size=128, min_steps=100)
