"""Thresholds that the validation rows support.

A target counts as met only if an exact (Clopper-Pearson) bound meets it. The best-looking threshold on a
small sample is mostly luck, and at a low abuse rate one unseen false positive in a hundred ruins precision.
"""

from math import ceil, log, log1p
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from classifier.decisions.settings import DecisionSettings

EVEN_ODDS = 0.5
HALF_TRUST_ROWS = 30
"""With this many rows of a label, its threshold moves half way from 0.5 to the best one seen."""
PLANNED_BLOCK_RECALL = 0.5
"""The share of abuse that blocking is assumed to catch, when counting the rows that a target needs."""


class Fitted(NamedTuple):
    threshold: float | None
    note: str | None = None


def label_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """The cut with the best F1 for one label, shrunk towards 0.5."""
    evidence = min(int(truth.sum()), int((~truth).sum()))
    if evidence == 0:
        return EVEN_ODDS
    cuts = np.unique(scores)
    f1 = 2 * _reaching(scores[truth], cuts) / (_reaching(scores, cuts) + truth.sum())
    best = int(f1.argmax())
    # Every cut in the gap below the best score does as well, and its middle leaves the most room.
    cut = (cuts[max(best - 1, 0)] + cuts[best]) / 2
    return float(EVEN_ODDS + (cut - EVEN_ODDS) * evidence / (evidence + HALF_TRUST_ROWS))


def review_threshold(abusive_scores: np.ndarray, settings: DecisionSettings) -> Fitted:
    """The highest threshold that is shown to catch the target share of abuse."""
    cuts = np.unique(abusive_scores)
    supported = _least_share(abusive_scores, cuts, settings.confidence) >= settings.review_recall
    if supported.any():
        return Fitted(float(cuts[supported].max()))
    needed = ceil(log1p(-settings.confidence) / log(settings.review_recall))
    return Fitted(
        min(float(cuts[0]), EVEN_ODDS),
        f"The validation set is too small to show that review catches {_percent(settings.review_recall)} "
        f"of abuse: that takes at least {needed:,} abusive rows, and it has {len(abusive_scores):,}. The "
        "review threshold catches all of those, but may catch less of new abuse.",
    )


def block_threshold(
    abusive_scores: np.ndarray, clean_scores: np.ndarray, settings: DecisionSettings
) -> Fitted:
    """The lowest threshold that is shown to reach the target precision at the site's abuse rate."""
    rate, target = settings.abuse_rate, settings.block_precision
    if rate is None:
        return Fitted(
            None,
            "Nothing is blocked automatically, because precision depends on how common abuse is on your "
            "site. Give that share to `kohate calibrate`, as in --set decisions.abuse_rate=0.02.",
        )
    cuts = np.unique(abusive_scores)
    recall = _least_share(abusive_scores, cuts, settings.confidence)
    passed = len(clean_scores) - _reaching(clean_scores, cuts)
    false_positive_rate = 1 - _lower_bound(passed, len(clean_scores), settings.confidence)
    precision = rate * recall / (rate * recall + (1 - rate) * false_positive_rate)
    if (precision >= target).any():
        return Fitted(float(cuts[precision >= target].min()))

    goal = f"{_percent(target)} precision at {_percent(rate)} abuse"
    best = f"The most that these rows support is {precision.max():.0%}."
    tolerable = rate * PLANNED_BLOCK_RECALL * (1 - target) / ((1 - rate) * target)
    needed = ceil(log1p(-settings.confidence) / log1p(-tolerable)) if tolerable < 1 else 1
    if len(clean_scores) < needed:
        return Fitted(
            None,
            f"Nothing is blocked automatically: the validation set is too small to show {goal}. That takes "
            f"at least {needed:,} clean rows, even for a model that blocks half of the abuse and none of "
            f"them, and it has {len(clean_scores):,}. {best}",
        )
    return Fitted(
        None,
        f"Nothing is blocked automatically: no threshold is shown to reach {goal} on "
        f"{len(abusive_scores):,} abusive and {len(clean_scores):,} clean rows. {best} Label more rows, "
        "improve the model, or lower decisions.block_precision.",
    )


def _reaching(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """How many scores are at or above each cut."""
    return len(scores) - np.searchsorted(np.sort(scores), cuts, side="left")


def _least_share(scores: np.ndarray, cuts: np.ndarray, confidence: float) -> np.ndarray:
    """A lower bound on the share of such scores that reach each cut."""
    return _lower_bound(_reaching(scores, cuts), len(scores), confidence)


def _lower_bound(counts: np.ndarray, total: int, confidence: float) -> np.ndarray:
    return np.where(counts > 0, betaincinv(np.maximum(counts, 1), total - counts + 1, 1 - confidence), 0.0)


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"
