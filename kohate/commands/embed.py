"""`embed`: learn word vectors from raw comments."""

from pathlib import Path
from typing import Any, Unpack

from kohate.config import Options, recipe_file, resolve
from kohate.data.inputs import Sources, read_corpus
from kohate.pipeline.pretraining import vectors_stage

USES = ("seed", "corpus_seed", "data", "embed", "fit", "train.normalisation")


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
    config = resolve(options, {"embed.method": method}, uses=USES)
    texts, counts = read_corpus(corpus, test, config.data)
    return vectors_stage(texts, config).run(Path(out), overwrite, [corpus, test, recipe_file(options)]) | {
        "data": counts
    }
