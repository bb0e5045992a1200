"""What a site asks of its allow, review and block thresholds."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from classifier.categories import CATEGORIES
from kohate_core.settings import Settings

REVIEW_RULES = ("threshold", "review_budget", "review_recall")
"""The settings that each fix the review threshold. With none of them, it is the best for macro-F1."""
CATEGORY_RULES = ("allow", "always_hold")


class DecisionSettings(Settings):
    threshold: float | None = Field(default=None, gt=0, lt=1)
    """The abuse score from which a comment is held, set by hand."""
    review_budget: float | None = Field(default=None, gt=0, lt=1)
    """The share of the site's comments that moderators can read, such as 0.1. It needs raw comments."""
    review_recall: float | None = Field(default=None, gt=0, lt=1)
    """The share of abusive comments that must be held, however many harmless ones are held with them."""
    abuse_rate: float | None = Field(default=None, gt=0, lt=1)
    """The share of the site's comments that are abusive, such as 0.02. Unset, it is estimated from the raw
    comments, and nothing is blocked."""
    block_precision: float = Field(default=0.95, gt=0, lt=1)
    """The share of blocked comments that must be abusive, at the site's abuse rate."""
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """How surely held-out rows must show that a recall or a precision is met. Less needs fewer rows."""
    allow: tuple[str, ...] = ()
    """Categories, such as `["profanity"]`. A comment that has no other category is allowed."""
    always_hold: tuple[str, ...] | None = None
    """Categories that are held whatever the abuse score. Unset, threats and sexual harassment are held where
    the model is sure of them."""

    @field_validator(*CATEGORY_RULES, mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _known_categories(self) -> Self:
        for name in (*self.allow, *(self.always_hold or ())):
            if name not in CATEGORIES:
                raise ValueError(f"'{name}' is not a category. They are {', '.join(CATEGORIES)}.")
            if name in self.allow and name in (self.always_hold or ()):
                raise ValueError(f"'{name}' is in both allow and always_hold. Take it out of one.")
        return self

    @model_validator(mode="after")
    def _one_review_rule(self) -> Self:
        if len(rules := [name for name in REVIEW_RULES if getattr(self, name) is not None]) > 1:
            raise ValueError(f"{' and '.join(rules)} each set the review threshold. Give only one of them.")
        return self

    def changes_from(self, other: Self) -> list[str]:
        """The names of the settings that differ from `other`'s."""
        return [name for name, value in self if value != getattr(other, name)]
