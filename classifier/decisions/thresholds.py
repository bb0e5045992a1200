"""Thresholds that meet a target: a share of traffic, a recall or a precision.

A recall or a precision counts as met only if an exact (Clopper-Pearson) bound meets it. The best-looking
threshold on a small sample is mostly luck, and at a low abuse rate one unseen false positive in a hundred
ruins precision.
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
TIED_LOG_ODDS = 1e-3
"""Scores this close are a tie: rounding moves a comment's score a little from one batch to the next."""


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


def budget_threshold(scores: np.ndarray, budget: float, block: float | None) -> Fitted:
    """The lowest threshold that sends at most `budget` of these raw comments to review.

    Blocked comments need no reading, so they are outside the budget. A tie is allowed as a whole.
    """
    room = int(round(budget * len(scores), 6))
    unblocked = np.sort(scores if block is None else scores[scores < block])[::-1]
    if len(unblocked) <= room:
        return Fitted(float(scores.min()))
    allowed = unblocked[room]
    threshold = float(allowed + max(TIED_LOG_ODDS * allowed * (1 - allowed), np.spacing(allowed)))
    if (unblocked >= threshold).sum() > room / 2:
        return Fitted(threshold)
    return Fitted(
        threshold,
        f"Much of the review budget of {_percent(budget)} is unused: the raw comments are too few, or so "
        "many have the same score that holding them would overrun it.",
    )


def recall_threshold(abusive_scores: np.ndarray, recall: float, confidence: float) -> Fitted:
    """The highest threshold that is shown to catch the share `recall` of abuse."""
    cuts = np.unique(abusive_scores)
    supported = _least_share(abusive_scores, cuts, confidence) >= recall
    if supported.any():
        return Fitted(float(cuts[supported].max()))
    needed = ceil(log1p(-confidence) / log(recall))
    return Fitted(
        min(float(cuts[0]), EVEN_ODDS),
        f"The held-out rows are too few to show that review catches {_percent(recall)} of abuse: that takes "
        f"at least {needed:,} abusive rows, and there are {len(abusive_scores):,}. The review threshold "
        "catches all of those, but may catch less of new abuse.",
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
    if not len(abusive_scores) or not len(clean_scores):
        return Fitted(
            None,
            "Nothing is blocked automatically: that takes labelled rows, both abusive and harmless, that the "
            "model was not trained on. Give them to `kohate calibrate`.",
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
