"""`mlm`: fine-tune a masked LM on raw comments."""

from pathlib import Path
from typing import Any, Unpack

from kohate.config import Options, resolve
from kohate.data.inputs import Sources, read_corpus
from kohate.pipeline.pretraining import mlm_stage


def mlm(
    corpus: Sources,
    out: str | Path,
    *,
    model: str | Path | None = None,
    max_steps: int | None = None,
    test: Sources = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Fine-tune a masked LM on raw comments, less those of `test`. Returns the dev split's figures."""
    config = resolve(options, {"mlm.model": model, "mlm.fit.max_steps": max_steps})
    texts, counts = read_corpus(corpus, test, config.data)
    return mlm_stage(texts, config).run(Path(out), overwrite, [config.mlm.model, corpus, test]) | {
        "data": counts
    }
