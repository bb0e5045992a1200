"""`train`: train one classifier."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from kohate.config import Options, default_recipe, resolve
from kohate.data.inputs import Files, Sources, listed, split
from kohate.pipeline.classifier import Materials, classifier_stage
from kohate.pipeline.pretraining import vectors_stage
from kohate.pipeline.views import read_views
from kohate_core.corpus import Source
from kohate_core.errors import KohateError
from kohate_core.storage.stage import Stage, Workspace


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
    teacher: str | Path | None = None,
    validation: Source | None = None,
    test: Sources = None,
    background: Sources = None,
    labels_per_class: int | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Train one classifier into a model folder. Text of `test` is kept out, and is not scored."""
    flags: dict[str, Any] = {
        "train.classifier": classifier,
        "train.method": method,
        "plm.model": model,
        "train.labels_per_class": labels_per_class,
    }
    if teacher:
        flags |= {
            "train.method": "mixtext",
            "mixtext.teacher_share": 1,
            "mixtext.temperature": 1,
            "mixtext.confidence": 0,
        }
    config, out = resolve(options, flags, None if classifier == "linear" else default_recipe()), Path(out)
    kind = config.train.classifier
    if vectors and not Path(vectors).exists():
        raise KohateError(
            f"The vectors {vectors} do not exist. Give a folder of `kohate embed`, or a vector file."
        )
    files = Files.read(config.data, train, unlabeled, background, test, validation)
    tutor = None
    if teacher:
        from classifier.model import Classifier

        tutor = Classifier.load(teacher)
    splits = split(files, config, tutor.seen(files.train.texts) if tutor else None)
    if tutor and tutor.space.names != splits.train.space.names:
        raise KohateError(
            f"The teacher has the labels {', '.join(tutor.space.names)}, but {files.train.name} has "
            f"{', '.join(splits.train.space.names)}."
        )
    materials = Materials(
        config.plm.model if kind == "plm" else None,
        Path(vectors) if vectors else None,
        [pair for source in listed(views) for pair in read_views(source, config.data, files.train)],
        tutor.folder if tutor else None,
    )
    learns_vectors = kind == "textcnn" and config.textcnn.variant != "rand" and not vectors
    if not learns_vectors:
        return classifier_stage(splits, materials, config).run(
            out,
            overwrite,
            [config.plm.model, vectors, teacher, views, train, unlabeled, background, test, validation],
        )

    pretraining = vectors_stage(files.corpus, config)

    def produce(space: Workspace) -> dict[str, Any]:
        pretraining.run(space.work / "vectors", overwrite=True)
        return classifier_stage(splits, replace(materials, vectors=space.work / "vectors"), config).produce(
            space
        )

    stage = classifier_stage(splits, materials, config)
    return Stage(stage.name, {**stage.identity, "vectors": pretraining.identity}, produce).run(
        out,
        overwrite,
        [config.plm.model, vectors, teacher, views, train, unlabeled, background, test, validation],
    )
