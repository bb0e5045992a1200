"""Train an embedding on raw text, and write its folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from classifier.embeddings.sample import Sentences
from classifier.embeddings.settings import EmbedSettings
from kohate_core.errors import KohateError
from kohate_core.fit.settings import LoopSettings


def train_embedding(
    texts: Sequence[str], out: Path, settings: EmbedSettings, loop: LoopSettings, seed: int, work: Path
) -> dict[str, Any]:
    """Train on normalised `texts`, and return figures for the report.

    ELMo keeps checkpoints in `work`, and every rank must call for it. The other methods need one rank.
    """
    sentences = Sentences(texts, settings.max_texts, seed, jamo=settings.method == "fasttext")
    if not any(len(words) > 1 for words in sentences):
        raise KohateError(
            "Word vectors are learnt from neighbouring words, and no text here has two. Give more text."
        )
    if settings.method == "elmo":
        from classifier.embeddings.elmo_training import train_elmo

        figures = train_elmo(sentences, out, settings, loop, seed, work)
    else:
        from classifier.embeddings.word2vec import train_word2vec

        figures = train_word2vec(sentences, out, settings)
    return {"method": settings.method, "texts": len(sentences), "width": settings.width, **figures}
