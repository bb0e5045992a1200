"""What an evaluation shows, and what makes it fail."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from kohate_core.settings import Settings

GATES = ("must_pass", "min_macro_f1", "max_identity_false_positive_rate")


class ReportSettings(Settings):
    language: Literal["en", "ko"] = "en"
    """The language of the report's page: English or Korean."""
    by: tuple[str, ...] = ()
    """Columns to break the results down by, as a list or separated by commas. Timestamps group by day."""
    hide_text: bool = False
    """Leave every comment's text out of the report, the metrics and the predictions, for sharing."""
    checks: bool = True
    """Run the built-in checks: sentences about groups, threats, everyday lines, disguises and posts."""
    must_pass: Path | None = None
    """A labelled file of your own examples. The evaluation fails if the model gets any of them wrong."""
    min_macro_f1: float | None = Field(default=None, ge=0, le=1)
    """Fail below this macro-F1."""
    max_identity_false_positive_rate: float | None = Field(default=None, ge=0, le=1)
    """Fail if more than this share of the harmless identity sentences is flagged, over all groups."""

    @field_validator("by", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [name.strip() for name in value.split(",") if name.strip()]
        return value
