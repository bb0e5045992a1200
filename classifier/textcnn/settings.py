"""The shape of a TextCNN."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from kohate_core.settings import Settings

Pooling = Literal["max", "max-mean", "local"]
Variant = Literal["rand", "static", "non-static", "multichannel"]


class TextCnnSettings(Settings):
    variant: Variant = "static"
    """Word vectors: random and trained, pretrained and frozen, pretrained and tuned, or both of the last."""
    widths: tuple[PositiveInt, ...] = Field((3, 4, 5), min_length=1)
    """How many words each group of filters reads."""
    filters: PositiveInt = 100
    """Filters of each width."""
    pooling: Pooling = "max"
    """Each filter's maximum over the text, that and its mean, or its maximum in each quarter of the text."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout on the pooled features."""
    max_norm: PositiveFloat | None = 3.0
    """The longest that a label's output weights may be."""
