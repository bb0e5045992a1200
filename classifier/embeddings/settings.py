"""How word vectors are trained."""

from typing import Literal

from pydantic import PositiveInt

from kohate_core.settings import Settings

Method = Literal["fasttext", "skipgram", "cbow", "elmo"]


class EmbedSettings(Settings):
    method: Method = "fasttext"
    """fastText on jamo, word2vec (skip-gram or CBOW), or ELMo."""
    width: PositiveInt = 96
    """The length of a word's vector."""
    max_texts: PositiveInt = 300_000
    """The most texts that are read. A larger corpus is sampled evenly."""
