"""`data fetch`, `data inspect`, `neighbours` and `analogy`: looking before training."""

from pathlib import Path
from typing import Any, Unpack

from kohate.config import Options, resolve
from kohate.data.download import fetch
from kohate.data.inputs import one_table
from kohate.data.inspection import inspect_table
from kohate_core.corpus import Source
from kohate_core.encoders.hub import locate

__all__ = ["analogy", "fetch", "inspect", "neighbours"]


def inspect(source: Source, *, model: str | Path | None = None, **options: Unpack[Options]) -> dict[str, Any]:
    """The rows, classes, lengths and duplicates of `source`, and with `model`, its unknown tokens.

    `options` are those that every command takes: see `Options`.
    """
    config = resolve(options, uses=("data",))
    table = one_table(source, config.data)
    if model is None:
        return inspect_table(table, config.data)
    folder = locate(model, weights=False)
    from kohate_core.encoders.tokens import TextTokenizer

    return inspect_table(table, config.data, TextTokenizer.load(folder).unknown_rate)


def neighbours(vectors: str | Path, word: str, count: int = 10) -> list[tuple[str, float]]:
    """The `count` words nearest to `word`, with their cosines. `vectors` is a folder or a vector file."""
    from classifier.embeddings.vectors import Vectors

    return Vectors.load(vectors).neighbours(word, count)


def analogy(vectors: str | Path, a: str, b: str, c: str, count: int = 10) -> list[tuple[str, float]]:
    """`a` is to `b` as `c` is to these `count` words. `vectors` is a folder or a vector file."""
    from classifier.embeddings.vectors import Vectors

    return Vectors.load(vectors).analogy(a, b, c, count)
