"""The points of the precision-recall and calibration plots."""

from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve

from classifier.decisions.abuse import abuse_score, is_abusive
from kohate.evaluation.scored import Scored
from kohate.report.formats import percent
from kohate_core.messages import _

Points = list[tuple[float, float]]
MOST_POINTS = 200
MOST_BINS = 10
ROWS_PER_BIN = 15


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
