"""`embed`: learn word vectors from raw comments."""

from pathlib import Path
from typing import Any, Unpack

from kohate.config import Options, resolve
from kohate.data.inputs import Sources, read_corpus
from kohate.pipeline.pretraining import vectors_stage


def embed(
    corpus: Sources,
    out: str | Path,
    *,
    method: str | None = None,
    test: Sources = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Learn word vectors from raw comments, less those of `test`."""
    config = resolve(options, {"embed.method": method})
    texts, counts = read_corpus(corpus, test, config.data)
    return vectors_stage(texts, config).run(Path(out), overwrite, [corpus, test]) | {"data": counts}
