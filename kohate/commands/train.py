"""`train`: train one classifier."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from classifier.model import Classifier
from kohate.config import Options, default_recipe, recipe_file, resolve
from kohate.data.inputs import Files, Sources, listed
from kohate.data.splits import split
from kohate.pipeline.plan import Plan, check_run
from kohate.pipeline.pretraining import Stages, vectors_stage
from kohate.pipeline.recipe import Pretrained, classifier_stage
from kohate.pipeline.start import starting_model
from kohate.pipeline.views import read_views, views_by_source
from kohate_core.corpus import Source
from kohate_core.errors import KohateError
from kohate_core.storage.stage import Stage, Workspace

USES = ("seed", "corpus_seed", "data", "embed", "train", "plm", "textcnn", "fit", "mixtext", "decisions")


def train(
    train: Source,
    out: str | Path,
    *,
    unlabeled: Sources = None,
    classifier: str | None = None,
    method: str | None = None,
    model: str | Path | None = None,
    vectors: str | Path | None = None,
    views: Sources = None,
    teacher: str | Path | Classifier | None = None,
    start_from: str | Path | Classifier | None = None,
    validation: Source | None = None,
    test: Sources = None,
    background: Sources = None,
    labels_per_class: int | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Train one classifier into a model folder. Returns its validation score and its review load.

    Args:
        train: labelled comments: a file, a table or a task's name.
        out: the model folder to write.
        unlabeled: raw comments of the same site.
        classifier: `plm`, `textcnn`, `teacher` or `linear`.
        method: `supervised`, `tmix` or `mixtext`, which is the default where there are raw comments.
        model: the pretrained encoder of a `plm`.
        vectors: a folder of `embed`, or a vector file. A TextCNN learns its own if there is none.
        views: augmented copies of the training text, as `augment` writes them.
        teacher: a finished model to distil over the raw comments.
        start_from: the model to learn from first: `starter` by default, an earlier model, or `none`.
        validation: held-out labelled rows, in place of a share of `train`.
        test: text to keep out of training. It is not scored.
        background: other text, for the vectors only.
        labels_per_class: keep only this many labels of each class.
        overwrite: replace what `train` wrote in `out` from other data or settings.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    flags: dict[str, Any] = {
        "train.classifier": classifier,
        "train.method": method,
        "train.start_from": getattr(start_from, "folder", start_from),
        "train.labels_per_class": labels_per_class,
        "plm.model": model,
        **({"train.method": "mixtext", "train.blend": 0} if teacher else {}),
    }
    config = resolve(options, flags, None if classifier == "linear" else default_recipe(), USES)
    if teacher:
        config = config.updated({"train.start_from": str(getattr(teacher, "folder", teacher))})
    # These two stages are `kohate mlm` and `kohate augment`, whose results come in by `model` and `views`.
    planned = config.updated({"run.adapt": False, "run.augment": False})
    if vectors and not Path(vectors).exists():
        raise KohateError(
            f"The vectors {vectors} do not exist. Give a folder of `kohate embed`, or a vector file."
        )
    files = Files.read(config.data, train, unlabeled, background, test, validation)
    start = starting_model(config)
    splits = split(files, config, start)
    if teacher and start and start.space.names != splits.train.space.names:
        raise KohateError(
            f"The teacher has the labels {', '.join(start.space.names)}, but {files.train.name} has "
            f"{', '.join(splits.train.space.names)}."
        )
    check_run(splits, planned)
    pairs = [pair for source in listed(views) for pair in read_views(source, config.data, files.train)]
    encoder = config.plm.model if config.train.classifier == "plm" else None
    given = Pretrained(encoder, Path(vectors) if vectors else None, views_by_source(pairs, splits))
    learning = (
        vectors_stage(splits.corpus, config) if Plan.of(splits, planned).vectors and not vectors else None
    )

    def produce(workspace: Workspace) -> dict[str, Any]:
        stages = Stages(lambda stage: workspace.work / stage.name)
        pretrained = replace(given, vectors=stages.run(learning)) if learning else given
        return classifier_stage(splits, pretrained, config, bool(teacher)).produce(workspace)

    identity = dict(classifier_stage(splits, given, config, bool(teacher)).identity)
    identity["learnt vectors"] = learning and learning.identity
    inputs = [encoder, vectors, start and start.folder, views, recipe_file(options), files.sources]
    return Stage("train", identity, produce).run(Path(out), overwrite, inputs)
