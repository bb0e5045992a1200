"""Settings that earlier releases stored, in today's terms."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from classifier.embeddings.settings import ELMO_STEPS
from kohate_core.errors import KohateError
from kohate_core.fit.settings import LoopSettings
from kohate_core.runtime.progress import log
from kohate_core.settings import UNSET

MODELS = ("mlm", "plm", "textcnn", "embed.elmo")
# Each setting that is gone, with the value that asks for what kohate now always does, if there is one.
GONE: dict[str, Any] = {
    "train.bundled_seed_words": False,
    "train.bundled_examples": False,
    "train.neutral_names": False,
    "train.linear_strength": 3.0,
    "plm.ngrams": False,
    "mixtext.teacher_rows": 0,
    "mixtext.confidence": 0,
    "mixtext.align": None,
    "data.quoting": None,
    "report.seed": None,
    "report.max_disguise_recall_loss": None,
    "report.max_lookalike_false_positive_rate": None,
    "mlm.dev_share": 0.1,
    "mlm.head_share": 0.1,
    "mlm.fit.average": 0,
    "augment.certainty": 0.95,
    "augment.min_fragment_probability": 0.15,
    "embed.window": 10,
    "embed.min_count": UNSET,
    "embed.learning_rate": 0.1,
    "embed.ngrams": [3, 6],
    **{f"embed.elmo.fit.{name}": value for name, value in ELMO_STEPS},
    "embed.elmo.fit.average": 0,
    **{f"{model}.fit.epsilon": 1e-6 for model in MODELS},
    **{f"{model}.fit.clip": 1.0 for model in MODELS},
}
# Each setting that several models now share, with its new name and its default.
SHARED = {
    f"{model}.fit.{name}": (f"fit.{name}", default)
    for name, default in LoopSettings().model_dump(mode="json").items()
    for model in MODELS
} | dict.fromkeys(["plm.fit.average", "textcnn.fit.average"], ("train.average", 0.2))


def _replaced(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the settings that are gone, and with those that now do their work."""
    successors: dict[str, Any] = {}
    if settings.get("train.bundled_seed_words") is False and not settings.get("train.bundled_examples"):
        successors["train.start_from"] = "none"
    if settings.get("plm.ngrams") is False and settings.get("train.classifier", "plm") == "plm":
        successors["train.blend"] = 0.0
    for key, (shared, default) in SHARED.items():
        is_idle = key.startswith("embed.") and settings.get("embed.method", "elmo") != "elmo"
        # Where the models differ, a value that somebody chose wins over the default.
        if key in settings and not is_idle and successors.get(shared, default) == default:
            successors[shared] = settings[key]
    kept = {key: value for key, value in settings.items() if key not in GONE and key not in SHARED}
    return successors | kept


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The dotted settings of a stored `settings.toml`, of a recipe file, or of a stage's record."""
    settings = dict(stored)
    # Up to 0.3.0, a stored run listed every setting, this one among them.
    if "train.linear_strength" in stored:
        settings.setdefault("train.bundled_seed_words", False)
        # These two were defaults, and the same numbers would now mean something else.
        for key, default in {"decisions.review_recall": 0.9, "mixtext.unlabeled_weight": 3.0}.items():
            if settings.get(key) == default:
                del settings[key]
    if "mlm.scratch.width" in stored and "mlm.fit.epsilon" in stored:
        settings.setdefault(
            "mlm.scratch.layout", "electra" if stored.get("mlm.model") == "scratch" else "modernbert"
        )
    return _replaced(settings)


def migrated_file(stored: Mapping[str, Any], path: Path) -> dict[str, Any]:
    if gone := [key for key in stored if key in GONE]:
        log.warning(
            "%s names settings that no longer exist, and they are left out: %s.", path, ", ".join(gone)
        )
    return migrated(stored)


def migrated_request(asked: Mapping[str, Any]) -> dict[str, Any]:
    """Settings given with --set. One that is gone is refused, unless kohate does what it asks anyway."""
    for key, value in asked.items():
        if key in GONE and value != GONE[key]:
            raise KohateError(f"The setting {key} no longer exists. The changelog says what took its place.")
    return _replaced(asked)
