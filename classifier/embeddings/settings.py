"""How word vectors are trained."""

from typing import Literal

from pydantic import PositiveInt

from kohate_core.fit.settings import StepSettings
from kohate_core.settings import Settings

Method = Literal["fasttext", "skipgram", "cbow", "elmo"]
ELMO_STEPS = StepSettings(batch_size=64, epochs=5, max_steps=4000, learning_rate=4e-3)


class ElmoSettings(Settings):
    layers: PositiveInt = 2
    """LSTM layers in each direction."""
    vocabulary: PositiveInt = 5000
    """How many of the commonest words the language models predict. They read every word."""


class EmbedSettings(Settings):
    method: Method = "fasttext"
    """fastText on jamo, word2vec (skip-gram or CBOW), or ELMo."""
    width: PositiveInt = 96
    """The length of a word's vector. ELMo has this for each direction."""
    max_texts: PositiveInt = 200_000
    """The most texts that are read. A larger corpus is sampled."""
    epochs: PositiveInt | None = None
    """Passes over the text. Unset, a smaller corpus gets more, from 3 to 20. ELMo gets 5, or 4,000 steps."""
    buckets: PositiveInt = 200_000
    """Rows in fastText's n-gram table."""
    workers: PositiveInt = 1
    """Threads of word2vec or fastText. More are faster, but one seed then no longer gives one result."""
    elmo: ElmoSettings = ElmoSettings()
