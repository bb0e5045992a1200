"""What a site asks of its allow, review and block thresholds."""

from pydantic import Field

from kohate_core.settings import Settings


class DecisionSettings(Settings):
    abuse_rate: float | None = Field(default=None, gt=0, lt=1)
    """The share of the site's comments that are abusive, such as 0.02. Nothing is blocked without it."""
    block_precision: float = Field(default=0.95, gt=0, lt=1)
    """The share of blocked comments that must be abusive, at the site's abuse rate."""
    review_recall: float = Field(default=0.9, gt=0, lt=1)
    """The share of abusive comments that must be sent to review or blocked."""
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """How surely the validation rows must show that a target is met. Lower values need fewer rows."""
