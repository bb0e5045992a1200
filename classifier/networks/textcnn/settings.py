"""The shape of a TextCNN."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from kohate_core.settings import Settings

Pooling = Literal["max", "max-mean", "local"]
Variant = Literal["rand", "static", "non-static", "multichannel"]


class TextCnnSettings(Settings):
    variant: Variant = "static"
    """Word vectors: random and trained, pretrained and frozen, pretrained and tuned, or the last two."""
    widths: tuple[PositiveInt, ...] = Field((1, 2, 3), min_length=1)
    """How many words each group of filters reads."""
    filters: PositiveInt = 64
    """Word filters of each width."""
    pooling: Pooling = "max"
    """Each filter's maximum over the text, that and its mean, or its maximum in each quarter of the text."""
    mean_path: bool = True
    """Give the output layer the text's mean word vector too."""
    syllable_widths: tuple[PositiveInt, ...] = (1, 2, 3, 4)
    """How many characters each group of syllable filters reads. `[]` leaves the syllable stream out."""
    syllable_filters: PositiveInt = 64
    """Syllable filters of each width."""
    syllable_width: PositiveInt = 48
    """The length of a syllable's vector."""
    ngram_buckets: NonNegativeInt = 0
    """Rows of a linear path over hashed n-grams, such as 262144. It is for a TextCNN with no teacher."""
    random_width: PositiveInt = 128
    """The length of a word's vector in the `rand` variant."""
    trained_words: PositiveInt = 20_000
    """The most words whose vectors are trained, in every variant but `static`."""
    pretrained_words: PositiveInt = 50_000
    """How many of the embedding's commonest words are kept. fastText builds the rest from n-grams."""
    token_dropout: float = Field(0.15, ge=0, lt=1)
    """The share of words and syllables that are hidden in training."""
    dropout: float = Field(0.3, ge=0, lt=1)
    """Dropout on the pooled features."""
    max_norm: PositiveFloat | None = 3.0
    """The longest that a label's output weights may be."""
