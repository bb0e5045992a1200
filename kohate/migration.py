"""The settings files that earlier releases stored, in today's terms."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kohate_core.fit.settings import LoopSettings, StepSettings
from kohate_core.runtime.progress import log

MODELS = ("mlm", "plm", "textcnn", "embed.elmo")
# Each setting that several models now share, with its new name and its default.
MOVED = {
    f"{model}.fit.{name}": (f"fit.{name}", default)
    for name, default in LoopSettings().model_dump(mode="json").items()
    for model in MODELS
} | dict.fromkeys(["plm.fit.average", "textcnn.fit.average"], ("train.average", 0.2))
_DROPPED = {
    "run": "minutes",
    "data": "quoting",
    "mlm": "dev_share head_share trim_vocabulary scratch.layout scratch.learning_rate",
    "augment": "certainty min_fragment_probability",
    "embed": "window min_count learning_rate ngrams",
    "train": "bundled_seed_words bundled_examples neutral_names linear_strength view_share disguised_views "
    "identity_share",
    "plm": "ngrams train_embeddings pool_rows",
    "textcnn": "pool_rows",
    "mixtext": "teacher_rows confidence align teacher_share",
    "report": "seed max_disguise_recall_loss max_lookalike_false_positive_rate",
}
GONE = frozenset(
    [f"{group}.{name}" for group, names in _DROPPED.items() for name in names.split()]
    + [f"{model}.fit.{name}" for model in MODELS for name in ("epsilon", "clip", "average")]
    + list(MOVED)
    + [f"embed.elmo.fit.{name}" for name in StepSettings.model_fields]
)


def migrated_file(stored: Mapping[str, Any], path: Path) -> dict[str, Any]:
    if gone := [key for key in stored if key in GONE and key not in MOVED]:
        log.warning(
            "%s names settings that no longer exist, and they are left out: %s.", path, ", ".join(gone)
        )
    return migrated(stored)


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The dotted settings of a stored `settings.toml` or of a recipe file, less those that are gone."""
    settings = {key: value for key, value in stored.items() if key not in GONE}
    for key, (shared, default) in MOVED.items():
        # Where the models differ, a value that somebody chose wins over the default.
        if key in stored and not key.startswith("embed.") and settings.get(shared, default) == default:
            settings[shared] = stored[key]
    if rows := stored.get(
        "plm.pool_rows" if stored.get("train.classifier", "plm") == "plm" else "textcnn.pool_rows"
    ):
        settings["mixtext.pool_rows"] = rows
    # A file must not come to start from the starter, or to share its licence, if it asked for no prior.
    if stored.get("train.bundled_seed_words") is False and not stored.get("train.bundled_examples"):
        settings.setdefault("train.start_from", "none")
    if stored.get("mixtext.teacher_share") == 0:
        settings["mixtext.guesses"] = "online"
    if stored.get("train.identity_share") == 0 and not stored.get("train.disguised_views"):
        settings["train.hardening"] = False
    # Up to 0.3.0 this was a default, and the same number would now be a demand.
    if "train.linear_strength" in stored and stored.get("decisions.review_recall") == 0.9:
        del settings["decisions.review_recall"]
    return settings
