"""Settings of the augmenter."""

from typing import Literal, get_args

import regex
from pydantic import Field, field_validator

from kohate_core.settings import Precision, Settings

FilterName = Literal[
    "special",
    "word_boundary",
    "symbol",
    "script",
    "original",
    "neighbour",
    "improbable",
    "fragment",
    "grammar",
    "protected",
    "label",
]


class AugmentSettings(Settings):
    views: int = Field(2, ge=1, le=1000)
    """Augmented copies of each row."""
    rate: float = Field(0.1, ge=0, le=1)
    """The share of tokens to mask. Above 0, at least one token of each text is masked."""
    operation: Literal["replace", "insert", "delete-swap"] = "replace"
    """`delete-swap` uses no fills. It is a cheap control for studies."""
    candidates: int = Field(30, ge=1, le=1000)
    """How many of the model's top tokens are considered for a mask."""
    temperature: float = Field(1.0, ge=0)
    """0 takes the best candidate that passes the filters. Above 0, one of them is sampled."""
    min_probability: float = Field(0.01, ge=0, le=1)
    """The floor of the `improbable` filter."""
    filters: tuple[FilterName, ...] = get_args(FilterName)
    """The candidate filters. A rejection is counted for the first one that makes it."""
    attempts: int = Field(6, ge=1)
    """Masks to try for a view that comes out unchanged, repeats another view, or fails the judge."""
    spread_masks: bool = True
    """Keep masks apart: fills of adjacent masks are chosen blind to each other."""
    protect_defaults: bool = True
    """Never edit negations, URLs, mentions, hashtags, numbers, brackets or quotation marks."""
    protect: tuple[str, ...] = ()
    """Words that are never edited."""
    protect_patterns: tuple[str, ...] = ()
    """Regular expressions whose matches are never edited."""
    label_safety: bool = True
    """Where there are labels, learn which text carries them, and leave that text alone."""
    precision: Precision = "auto"
    """`auto` is int8 on a CPU and 16 bits on a GPU, where the model is large enough to gain."""
    batch_tokens: int = Field(2048, ge=1)
    """Tokens in one pass through the model, for each core. A GPU takes 16 times as many."""

    @field_validator("protect", "protect_patterns", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str | int) else value

    @field_validator("protect_patterns")
    @classmethod
    def _compiles(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                regex.compile(pattern)
            except regex.error as error:
                raise ValueError(f"'{pattern}' is not a regular expression: {error}.") from None
        return patterns
