"""How word vectors are trained."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt, field_validator

from kohate_core.fit.settings import FitSettings
from kohate_core.settings import Settings

Method = Literal["fasttext", "skipgram", "cbow", "elmo"]


class ElmoSettings(Settings):
    layers: PositiveInt = 2
    """LSTM layers in each direction."""
    vocabulary: PositiveInt = 5000
    """How many of the commonest words the language models predict. They read every word."""
    fit: FitSettings = FitSettings(batch_size=64, epochs=5, max_steps=4000, learning_rate=4e-3)


class EmbedSettings(Settings):
    method: Method = "fasttext"
    """fastText on jamo, word2vec (skip-gram or CBOW), or ELMo."""
    width: PositiveInt = 96
    """The length of a word's vector. ELMo has this for each direction."""
    max_texts: PositiveInt = 200_000
    """The most texts that are read. A larger corpus is sampled."""
    epochs: PositiveInt | None = None
    """Passes of word2vec or fastText. Unset, a smaller corpus gets more of them, from 3 to 20."""
    window: PositiveInt = 10
    """How many words on each side count as context."""
    min_count: PositiveInt | None = None
    """Rarer words are left out. Unset, it is 1 for fastText, whose n-grams learn from them, and else 3."""
    learning_rate: PositiveFloat = 0.1
    """The starting rate of word2vec or fastText."""
    ngrams: tuple[PositiveInt, PositiveInt] = (3, 6)
    """The shortest and the longest of fastText's n-grams, in jamo."""
    buckets: PositiveInt = 200_000
    """Rows in fastText's n-gram table."""
    workers: PositiveInt = 1
    """Threads of word2vec or fastText. More are faster, but one seed then no longer gives one result."""
    elmo: ElmoSettings = ElmoSettings()

    @field_validator("ngrams")
    @classmethod
    def _in_order(cls, ngrams: tuple[int, int]) -> tuple[int, int]:
        if ngrams[0] > ngrams[1]:
            raise ValueError(f"give the shorter length first, as in [{ngrams[1]}, {ngrams[0]}].")
        return ngrams
