"""What an evaluation shows, and what makes it fail."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from kohate_core.settings import Settings


class ReportSettings(Settings):
    by: tuple[str, ...] = ()
    """Columns of the test file to break the results down by, as a list or separated by commas."""
    hide_text: bool = False
    """Leave every comment's text out of the report, the metrics and the predictions, for sharing."""
    checks: bool = True
    """Run the built-in checks: identity sentences, disguises, look-alikes and long posts."""
    must_pass: Path | None = None
    """A labelled file of your own examples. The evaluation fails if the model gets any of them wrong."""
    min_macro_f1: float | None = Field(default=None, ge=0, le=1)
    """Fail below this macro-F1."""
    max_identity_false_positive_rate: float | None = Field(default=None, ge=0, le=1)
    """Fail if more than this share of the harmless identity sentences is flagged, over all groups."""
    max_disguise_recall_loss: float | None = Field(default=None, ge=0, le=1)
    """Fail if the disguises cost more recall than this on average. 0.05 is five points."""
    max_lookalike_false_positive_rate: float | None = Field(default=None, ge=0, le=1)
    """Fail if more than this share of the innocent look-alikes is flagged."""
    seed: int = Field(default=0, ge=0)
    """Seeds the bootstrap and the disguises. Keep it fixed to compare reports."""

    @field_validator("by", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [name.strip() for name in value.split(",") if name.strip()]
        return value
