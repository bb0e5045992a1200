"""The figures measured on the test rows themselves."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve

from classifier import metrics
from classifier.decisions.abuse import abuse_score, is_abusive
from classifier.decisions.outcome import measure_outcome
from classifier.decisions.policy import Policy
from kohate.evaluation.groups import Column
from kohate.evaluation.scored import FEWEST_FOR_INTERVAL, Scored, share
from kohate.report.formats import percent
from kohate_core.messages import _

Points = list[tuple[float, float]]
MOST_POINTS = 200
MOST_BINS = 10
ROWS_PER_BIN = 15


def quality(scored: Scored, seed: int) -> dict[str, Any]:
    truth, predicted, space = scored.truth, scored.predicted, scored.space
    overall, intervals = metrics.f1_intervals(truth, predicted, seed, multi_label=space.multi_label)
    classes = zip(space.names, metrics.per_class(truth, predicted), intervals, strict=True)
    figures: dict[str, Any] = {
        "n": len(truth),
        "macro_f1": metrics.macro_f1(truth, predicted, multi_label=space.multi_label),
        "macro_f1_interval": list(overall) if _enough_rows(truth, space.multi_label) else None,
        "guessing_macro_f1": _guessing_macro_f1(truth, space.multi_label),
        "accuracy": metrics.accuracy(truth, predicted),
        "per_class": {
            name: asdict(one)
            | {"f1_interval": list(interval) if one.support >= FEWEST_FOR_INTERVAL else None}
            for name, one, interval in classes
        },
    }
    if space.multi_label:
        figures["lrap"] = metrics.lrap(truth, scored.probabilities)
    else:
        figures["confusion"] = metrics.confusion(truth, predicted).tolist()
    return figures | _flag_rates(scored, slice(None))


def breakdown(scored: Scored, column: Column, seed: int) -> list[dict[str, Any]]:
    """The main figures for each group of rows that `column` makes."""
    multi_label, entries = scored.space.multi_label, []
    for value, rows in column.groups():
        truth, predicted, interval = scored.truth[rows], scored.predicted[rows], None
        if _enough_rows(truth, multi_label):
            interval = list(metrics.f1_intervals(truth, predicted, seed, multi_label=multi_label)[0])
        figures = {
            "value": value,
            "n": len(rows),
            "macro_f1": metrics.macro_f1(truth, predicted, multi_label=multi_label),
            "macro_f1_interval": interval,
            "accuracy": metrics.accuracy(truth, predicted),
        }
        entries.append(figures | _flag_rates(scored, rows))
    return entries


def _flag_rates(scored: Scored, rows: np.ndarray | slice) -> dict[str, Any]:
    """How much abuse is flagged and how much clean text, whichever abusive label is given."""
    if scored.space.clean is None:
        return {}
    abusive, flagged = is_abusive(scored.truth[rows], scored.space), scored.flagged[rows]
    return {"abuse_recall": share(flagged[abusive]), "false_positives": share(flagged[~abusive])}


def _enough_rows(truth: np.ndarray, multi_label: bool) -> bool:
    """For an interval of macro-F1. With two abusive rows among a thousand, half of it rests on those two."""
    return bool((truth.sum(axis=0) >= FEWEST_FOR_INTERVAL).sum() >= (1 if multi_label else 2))


def _guessing_macro_f1(truth: np.ndarray, multi_label: bool) -> float:
    """What a model earns without reading: every label on, or one label drawn by its frequency."""
    frequencies = truth.mean(axis=0)
    if multi_label:
        return float((2 * frequencies / (1 + frequencies)).mean())
    return 1 / int((frequencies > 0).sum())


def comparison(scored: Scored, other: Scored, seed: int) -> dict[str, Any]:
    """The other model's figures. `paired` is the evaluated model's macro-F1 minus the other's."""
    paired = metrics.paired_difference(
        scored.truth, scored.predicted, other.predicted, seed, multi_label=scored.space.multi_label
    )
    figures = quality(other, seed)
    unknown = {} if figures["macro_f1_interval"] else dict.fromkeys(["low", "high", "share_above_zero"])
    return figures | {"paired": asdict(paired) | unknown}


def decisions(scored: Scored, policy: Policy, abuse_rate: float | None) -> dict[str, Any]:
    """The stored policy, and under `measured` what it does on these rows, reweighted to `abuse_rate`."""
    abuse_rate = abuse_rate or policy.abuse_rate or (policy.settings.abuse_rate if policy.settings else None)
    stored = policy.summary() | {"site_abuse_rate": abuse_rate}
    if scored.space.clean is None:
        return stored | {"measured": None}
    abusive, blocked = is_abusive(scored.truth, scored.space), scored.levels > 1
    outcome = measure_outcome(scored.flagged, blocked, abusive, abuse_rate)
    return stored | {
        "measured": outcome.model_dump() if outcome else None,
        "abuse_held": share(scored.flagged[abusive]),
        "clean_blocked": share(blocked[~abusive]),
    }


def plots(scored: Scored, abuse_rate: float | None) -> dict[str, Any]:
    space, truth, probabilities = scored.space, scored.truth, scored.probabilities
    abuse, labels = {}, {}
    if space.clean is None or len(space.names) > 2:
        by_label = zip(space.names, truth.T, probabilities.T, strict=True)
        labels = {name: precision_recall(hits, scores) for name, hits, scores in by_label if hits.any()}

    if space.clean is not None:
        hits, scores = is_abusive(truth, space), abuse_score(probabilities, space)
        subject = _("Abuse score")
        if 0 < (own_rate := hits.mean()) < 1:
            legend = _("these rows ({rate} abuse)", rate=percent(own_rate))
            abuse[legend] = precision_recall(hits, scores)
            if abuse_rate is not None:
                weights = np.where(hits, abuse_rate / own_rate, (1 - abuse_rate) / (1 - own_rate))
                legend = _("your site ({rate} abuse)", rate=percent(abuse_rate))
                abuse[legend] = precision_recall(hits, scores, weights)
    elif space.multi_label:
        hits, scores, subject = truth.ravel(), probabilities.ravel(), _("Probability of a label")
    else:
        hits, scores, subject = (
            ~scored.wrong,
            probabilities.max(axis=1),
            _("Probability of the prediction"),
        )
    return {"abuse": abuse, "labels": labels, "calibration": reliability(hits, scores), "subject": subject}


def precision_recall(hits: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Points:
    precision, recall = precision_recall_curve(hits, scores, sample_weight=weights)[:2]
    # The library's last point, precision 1 at recall 0, belongs to no threshold.
    kept = np.unique(np.linspace(0, len(recall) - 2, MOST_POINTS).round().astype(int))[::-1]
    return list(zip(recall[kept].tolist(), precision[kept].tolist(), strict=True))


def reliability(hits: np.ndarray, scores: np.ndarray) -> Points:
    """The mean score against the share of hits, in bins of about equal size."""
    count = int(np.clip(len(scores) // ROWS_PER_BIN, 2, MOST_BINS))
    bins = np.searchsorted(np.quantile(scores, np.arange(1, count) / count), scores)
    return [(float(scores[bins == one].mean()), float(hits[bins == one].mean())) for one in np.unique(bins)]
