"""`calibrate`: a copy of a model with thresholds for a site's traffic."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from classifier.decisions.fitting import check_decisions, fit_policy
from classifier.decisions.policy import Policy
from classifier.decisions.settings import REVIEW_RULES, DecisionSettings
from classifier.manifest import FORMAT_VERSION
from classifier.metrics import correlation_z
from classifier.model import Classifier
from classifier.prediction import outputs_to_fit
from classifier.reference import starter_log_odds
from kohate.config import Config, Options, recipe_settings, resolve
from kohate.data.inputs import Sources, is_labelled, listed, one_table, raw_tables, sample_comments
from kohate_core.corpus import DataSettings, Source, Table, deduplicate, read_labels
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.settings import flatten
from kohate_core.storage.stage import Stage, digest, digest_path

MOST_RAW_ROWS = 50_000
"""A share of 10% that is counted on this many comments is right to about 0.3 points."""
OLD_DEFAULT_RECALL = 0.9
CONTRARY_Z = -1.645
"""Labels that have nothing to do with the scores fall below this correlation one time in twenty."""


def calibrate(
    model: str | Path | Classifier,
    source: Source,
    out: str | Path,
    *,
    unlabeled: Sources = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Copy a model with its thresholds fitted anew, and return that policy.

    The model keeps the `decisions` settings that are not given, and whatever the new rows cannot show.

    Args:
        model: a loaded model, a model folder or `starter`.
        source: comments with labels, without, or both. Labelled rows that the model was trained on are left
            out, and rows with no label count as raw comments.
        out: the folder of the copy.
        unlabeled: more raw comments of the site.
        overwrite: replace an earlier copy in `out`.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    config, classifier = resolve(options, uses=("data", "decisions", "seed")), Classifier.open(model)
    table = one_table(source, config.data)
    labelled = _labelled_rows(table, config.data, classifier.space)
    rows, _ = deduplicate(labelled)
    rows = rows.take(np.flatnonzero(~classifier.seen(rows.texts)))
    tables = [table, *raw_tables(unlabeled, config.data)]
    # Repeats stay in, since each one is a comment that a moderator would read.
    raw = sample_comments(tables, labelled.rows, MOST_RAW_ROWS, config.seed).texts
    if not len(rows) and not raw:
        raise KohateError(
            f"{table.name} has no labelled row that the model was not trained on, and no raw comments. "
            "Label fresh ones, or give raw comments with --unlabeled FILE."
        )
    log.info("Calibrating on %d labelled rows and %d raw comments.", len(rows), len(raw))
    if left_out := len(labelled) - len(rows):
        log.info("%d labelled rows are repeats or training rows, and are left out.", left_out)

    previous = classifier.policy
    if rows.space.clean != classifier.space.clean:
        # Thresholds on the score of one set of abusive labels say nothing of another's.
        previous = Policy(temperature=previous.temperature, label_thresholds=previous.label_thresholds)
    settings = _settings(previous, _given(config, options), has_rows=len(rows) > 0)
    check_decisions(settings, rows.space, len(raw), previous.settings, classifier.manifest.has_categories)
    if not len(rows):
        _refuse_new_blocking(settings, previous)

    def write(folder: Path) -> dict[str, Any]:
        outputs, traffic = (outputs_to_fit(classifier, texts, rows.space) for texts in (rows.texts, raw))
        if len(rows):
            _refuse_contrary_labels(previous.calibrate(outputs, rows.space), rows, table.name)
        starter = starter_log_odds(rows, raw) if len(rows) else None
        policy = fit_policy(outputs, rows, settings, traffic=traffic, starter=starter, previous=previous)
        classifier.copy_to(folder)
        changes = {"policy": policy, "clean_label": rows.space.clean, "format_version": FORMAT_VERSION}
        classifier.manifest.model_copy(update=changes).save(folder)
        return policy.summary()

    identity = config.model_copy(update={"decisions": settings}).of("decisions", "data") | {
        "rows": table.digest,
        "model": (digest_path(classifier.folder), classifier.version),
        "raw comments": digest(raw),
    }
    inputs = [classifier.folder, source, *listed(unlabeled), options.get("recipe")]
    stage = Stage("calibrate", identity, lambda workspace: on_first_rank(lambda: write(workspace.draft)))
    return stage.run(Path(out), overwrite, inputs)


def _labelled_rows(table: Table, settings: DataSettings, space: LabelSpace) -> Labelled:
    if is_labelled(table, settings, space):
        return read_labels(table, settings, space)
    log.info("%s has no labels, so it is read as raw comments. If it has, use --label-column.", table.name)
    clean = settings.clean_label or space.clean
    if clean is not None and clean not in space.names:
        raise KohateError(f"The model has no label '{clean}'. {nearest_hint(clean, space.names)}")
    return Labelled.empty(replace(space, clean=clean))


def _given(config: Config, options: Options) -> dict[str, Any]:
    """The `decisions` settings that the caller named, even where the value is the default."""
    recipe = options.get("recipe")
    named = (recipe_settings(recipe) if recipe else {}) | flatten(options.get("settings") or {})
    return {name: value for name, value in config.decisions if f"decisions.{name}" in named}


def _settings(previous: Policy, given: dict[str, Any], has_rows: bool) -> DecisionSettings:
    """The model's settings with `given` on top. A new rule for the review threshold replaces the old."""
    kept = (previous.settings or DecisionSettings()).model_dump()
    # Up to 0.3.0 every model had this recall, so it is nobody's choice.
    has_old_default = not previous.one_threshold and kept["review_recall"] == OLD_DEFAULT_RECALL
    if (has_old_default and (has_rows or given)) or any(given.get(rule) for rule in REVIEW_RULES):
        kept |= dict.fromkeys(REVIEW_RULES)
    return DecisionSettings().updated(kept | given)


def _refuse_contrary_labels(probabilities: np.ndarray, rows: Labelled, source: str) -> None:
    if correlation_z(probabilities, rows.targets) < CONTRARY_Z:
        raise KohateError(
            f"The labels of {source} disagree with the model: the higher it scores a label, the less often "
            f"a row has it. Check that they are not swapped. The model's are {', '.join(rows.space.names)}."
        )


def _refuse_new_blocking(settings: DecisionSettings, previous: Policy) -> None:
    """With no labelled rows, a promise to block can be kept or given up, but not changed."""
    changes = settings.changes_from(previous.settings or DecisionSettings())
    asked = {"block_precision", "confidence"}
    if previous.block_threshold is not None and settings.abuse_rate is not None:
        asked.add("abuse_rate")
    if unmet := sorted(asked.intersection(changes)):
        raise KohateError(
            f"A new decisions.{unmet[0]} must be checked on labelled rows that the model was not trained on, "
            "and there are none. Give a file that has some."
        )
