"""The stage that turns splits into a model folder: the teacher, then the network, then the thresholds."""

import shutil
from pathlib import Path
from typing import Any

from classifier.decisions.fitting import fit_policy
from classifier.kinds import KINDS
from classifier.linear.baseline import STRENGTH, LinearScorer
from classifier.linear.regression import out_of_fold_logits
from classifier.manifest import Kind, Manifest
from classifier.metrics import macro_f1
from classifier.model import Classifier, save_seen
from classifier.posts import NEW_MODELS
from classifier.teacher.blend import TEACHER_FOLDER
from kohate.config import Config, migrated_identity
from kohate.data.splits import Splits
from kohate.pipeline.lesson import Lesson, rescaled
from kohate.pipeline.materials import Materials, is_blended, may_be_taught, method_of, prior_model
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.stage import Stage, Workspace, digest_path


def baseline_config(config: Config) -> Config:
    """The plain baseline: TF-IDF of the labelled text, with nothing added."""
    return config.updated({"train.classifier": "linear", "train.method": None})


def classifier_stage(splits: Splits, materials: Materials, config: Config) -> Stage:
    kind, method = config.train.classifier, method_of(splits, config)
    is_network, taught = KINDS[kind].is_network, may_be_taught(config) and not materials.tutor
    keeps_teacher = taught and is_blended(config)

    def produce(space: Workspace) -> dict[str, Any]:
        record: dict[str, Any] = {"description": KINDS[kind].title}
        lesson, share = None, 0.0
        if taught:
            from kohate.pipeline.teacher import teach

            home = space.draft / TEACHER_FOLDER if is_network else space.draft
            lesson = on_first_rank(lambda: teach(splits, materials, config, home))
            if is_network:
                finish = _manifest("teacher", splits, config).save if keeps_teacher else shutil.rmtree
                on_first_rank(lambda: finish(home))
        elif not is_network:
            lesson = on_first_rank(lambda: _fit_baseline(splits, space.draft))
        if is_network:
            from kohate.pipeline.network import train_network

            record, lesson, share = train_network(splits, materials, config, method, lesson, space)
        record |= {"method": method, "data": splits.counts, "notes": splits.notes}
        if lesson:
            record |= {"priors": lesson.priors, "notes": [*splits.notes, *lesson.notes]}
        manifest = _manifest(kind, splits, config).model_copy(
            update={"record": record, "teacher_share": share}
        )
        # A network that is not blended with its teacher may score quite unlike it.
        like = lesson if keeps_teacher or not is_network else None
        return on_first_rank(lambda: _seal(manifest, splits, config, like, space.draft))

    groups = ["seed", "train", "decisions"]
    if is_network:
        groups += [kind, "fit"] if method == "supervised" else [kind, "fit", "mixtext"]
    identity = config.of(*groups) | splits.identity | materials.identity()
    if taught and (prior := prior_model(config)):
        identity["prior"] = digest_path(prior.folder)
    return Stage(kind, identity, produce, migrated_identity)


def _manifest(kind: Kind, splits: Splits, config: Config) -> Manifest:
    space = splits.train.space
    return Manifest(
        kind=kind,
        labels=space.names,
        multi_label=space.multi_label,
        clean_label=space.clean,
        normalisation=config.train.normalisation,
        posts=NEW_MODELS,
    )


def _fit_baseline(splits: Splits, folder: Path) -> Lesson:
    rows = splits.train.rewritten(splits.normalise)
    scorer = LinearScorer.fit(rows)
    scorer.save(folder)
    out_of_fold = out_of_fold_logits(scorer.tfidf.transform(rows.texts), rows, STRENGTH)
    return Lesson(rows, out_of_fold, scorer.logits(splits.normalised(splits.yardstick)))


def _seal(
    manifest: Manifest, splits: Splits, config: Config, lesson: Lesson | None, folder: Path
) -> dict[str, Any]:
    """Set the thresholds on the model as it was saved, which is how users will load it."""
    space, validation, model = splits.train.space, splits.validation, Classifier(manifest, folder)
    logits = model.logits(validation.texts)
    traffic = model.logits(splits.traffic if space.clean is not None else [])
    out_of_fold = None
    if lesson:
        # Only a linear model is cheap enough to fit for each fold, so its scores stand in for the whole's.
        wanted = model.logits(splits.yardstick)
        out_of_fold = rescaled(lesson.out_of_fold, lesson.on_yardstick, wanted, space), lesson.rows
    policy = fit_policy(logits, validation, config.decisions, out_of_fold=out_of_fold, traffic=traffic)
    save_seen([*splits.train.texts, *splits.normalised(splits.train.texts)], folder)
    (folder / "settings.toml").write_text(config.as_toml(), encoding="utf-8")
    manifest.model_copy(update={"policy": policy}).save(folder)
    predicted = policy.choose(policy.calibrate(logits, space), space)
    return {
        "validation_macro_f1": macro_f1(validation.targets, predicted) if len(validation) else None,
        "validation_rows": len(validation),
        "load": policy.load and policy.load.model_dump(),
    }
