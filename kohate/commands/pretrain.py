"""`mlm` and `embed`: learn a masked LM or word vectors from raw comments."""

from pathlib import Path
from typing import Any, Unpack

from kohate.config import Options, recipe_file, resolve
from kohate.data.inputs import Sources, read_corpus
from kohate.pipeline.pretraining import mlm_stage, vectors_stage

MLM_USES = ("seed", "corpus_seed", "data", "mlm", "fit")
EMBED_USES = ("seed", "corpus_seed", "data", "embed", "fit", "train.normalisation")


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
    """Fine-tune a masked LM on raw comments, less those of `test`. Returns the dev split's figures.

    Args:
        corpus: raw comments: files, tables or tasks' names.
        out: the folder for the checkpoint.
        model: what to fine-tune: a folder, a hub name, `starter`, or `scratch` for a new small model.
        max_steps: stop after this many steps.
        test: text to keep out of training.
        overwrite: replace what `mlm` wrote in `out` from other data or settings.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    config = resolve(options, {"mlm.model": model, "mlm.fit.max_steps": max_steps}, uses=MLM_USES)
    texts, counts = read_corpus(corpus, test, config.data)
    return mlm_stage(texts, config).run(
        Path(out), overwrite, [config.mlm.model, corpus, test, recipe_file(options)]
    ) | {"data": counts}


def embed(
    corpus: Sources,
    out: str | Path,
    *,
    method: str | None = None,
    test: Sources = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Learn word vectors from raw comments, less those of `test`.

    Args:
        corpus: raw comments: files, tables or tasks' names.
        out: the folder for the vectors.
        method: `fasttext`, `skipgram`, `cbow` or `elmo`.
        test: text to keep out of training.
        overwrite: replace what `embed` wrote in `out` from other data or settings.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    config = resolve(options, {"embed.method": method}, uses=EMBED_USES)
    texts, counts = read_corpus(corpus, test, config.data)
    return vectors_stage(texts, config).run(Path(out), overwrite, [corpus, test, recipe_file(options)]) | {
        "data": counts
    }
