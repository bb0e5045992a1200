"""The stage that turns splits into a model folder."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from classifier.decisions import fit_policy
from classifier.linear.regression import LinearScorer
from classifier.manifest import Manifest
from classifier.model import Classifier, save_seen
from classifier.text.normalise import NORMALISERS
from kohate.config import Config
from kohate.data.inputs import Splits
from kohate.pipeline.views import Pairs
from kohate_core.encoders.hub import model_identity
from kohate_core.errors import KohateError
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.stage import Stage, Workspace, digest, digest_path


@dataclass(frozen=True)
class Materials:
    """What earlier stages, or the user, give a classifier to learn from."""

    encoder: str | Path | None = None
    vectors: Path | None = None
    views: Pairs = field(default_factory=list)
    teacher: Path | None = None

    def identity(self) -> dict[str, Any]:
        return {
            "encoder": None if self.encoder is None else model_identity(self.encoder),
            "vectors": self.vectors and digest_path(self.vectors),
            "views": digest(self.views),
            "teacher": self.teacher and digest_path(self.teacher),
        }


def method_of(splits: Splits, config: Config) -> str:
    method = config.train.method
    if config.train.classifier == "linear":
        if method not in (None, "supervised"):
            raise KohateError(
                f"The linear classifier has no layers to mix, so it cannot train with {method}."
            )
        return "supervised"
    if method == "mixtext" and not splits.pool:
        raise KohateError("MixText needs unlabeled text. Give --unlabeled, or choose --method tmix.")
    return method or ("mixtext" if splits.pool else "supervised")


def baseline_config(config: Config) -> Config:
    """The plain baseline: TF-IDF of the labelled text, with nothing added."""
    return config.updated({"train.classifier": "linear", "train.method": None})


def classifier_stage(splits: Splits, materials: Materials, config: Config) -> Stage:
    kind, method = config.train.classifier, method_of(splits, config)

    def produce(space: Workspace) -> dict[str, Any]:
        if kind == "linear":
            record = on_first_rank(lambda: _train_linear(splits, config, space.draft))
        else:
            from kohate.pipeline.network import train_network

            record = train_network(splits, materials, config, method, space)
        record |= {"method": method, "data": splits.counts, "notes": splits.notes}
        return on_first_rank(lambda: _seal(splits, config, record, space.draft))

    groups = ["seed", "train", "decisions"]
    if kind != "linear":
        groups += [kind] if method == "supervised" else [kind, "mixtext"]
    identity = config.of(*groups) | splits.identity | materials.identity()
    if method == "mixtext" and splits.raw != splits.pool:
        identity["raw rows"] = digest(splits.raw)
    return Stage(kind, identity, produce)


def _train_linear(splits: Splits, config: Config, folder: Path) -> dict[str, Any]:
    texts = list(map(NORMALISERS[config.train.normalisation], splits.train.texts))
    LinearScorer.fit(replace(splits.train, texts=texts), config.train.linear_strength).save(folder)
    return {"description": "Logistic regression on TF-IDF of syllable and jamo n-grams"}


def _seal(splits: Splits, config: Config, record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Calibrate the model as it was saved, which is how users will load it, and write its manifest."""
    from classifier.metrics import macro_f1

    space, validation = splits.train.space, splits.validation
    manifest = Manifest(
        kind=config.train.classifier,
        labels=space.names,
        multi_label=space.multi_label,
        clean_label=space.clean,
        normalisation=config.train.normalisation,
        record=record,
    )
    result: dict[str, Any] = {"validation_macro_f1": None, "validation_rows": len(validation)}
    if len(validation):
        logits = Classifier(manifest, folder).logits(validation.texts)
        manifest.policy = fit_policy(logits, validation, config.decisions)
        predicted = manifest.policy.choose(manifest.policy.calibrate(logits, space), space)
        result["validation_macro_f1"] = macro_f1(validation.targets, predicted)
    save_seen(splits.train.texts, folder)
    (folder / "settings.toml").write_text(config.as_toml(), encoding="utf-8")
    manifest.save(folder)
    return result
