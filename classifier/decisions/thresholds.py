"""Thresholds that meet a target: a share of traffic, a recall or a precision.

A recall or a precision counts as met only if an exact (Clopper-Pearson) bound meets it. The best-looking
threshold on a small sample is mostly luck, and at a low abuse rate one unseen false positive in a hundred
ruins precision.
"""

from math import ceil, log, log1p
from typing import NamedTuple

import numpy as np

from classifier.categories import CATEGORIES
from classifier.decisions.policy import EVEN_ODDS
from classifier.decisions.settings import DecisionSettings
from kohate_core.errors import KohateError
from kohate_core.messages import _

HELD_BY_DEFAULT = ("sexual", "threat")
SURE = 0.6
"""The probability from which those two are held. A category that the user names is held from even odds."""
SHRINKAGE_ROWS = 30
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
    return float(EVEN_ODDS + (cut - EVEN_ODDS) * evidence / (evidence + SHRINKAGE_ROWS))


def budget_threshold(scores: np.ndarray, budget: float, rows: int, used: int = 0) -> Fitted:
    """The lowest threshold on `scores` that sends at most the share `budget` of `rows` comments to review.

    `used` of them go there already. A tie is allowed as a whole.
    """
    room = int(round(budget * rows, 6))
    if len(scores) <= room - used:
        return Fitted(float(scores.min(initial=1.0)))
    allowed = np.sort(scores)[::-1][room - used]
    threshold = float(allowed + max(TIED_LOG_ODDS * allowed * (1 - allowed), np.spacing(allowed)))
    if used + (scores >= threshold).sum() > room / 2:
        return Fitted(threshold)
    note = _(
        "Much of the review budget of {budget} is unused: the raw comments are too few, or so many have the "
        "same score that holding them would overrun it.",
        budget=_percent(budget),
    )
    return Fitted(threshold, note)


def hold_thresholds(categories: np.ndarray, settings: DecisionSettings) -> dict[str, float]:
    """From where each category is held. It rises if the raw comments would overrun the budget."""
    names, threshold = settings.always_hold, EVEN_ODDS
    if names is None:
        names, threshold = tuple(name for name in HELD_BY_DEFAULT if name not in settings.allow), SURE
    if names and settings.review_budget is not None:
        worst = categories[:, [CATEGORIES.index(name) for name in names]].max(axis=1)
        threshold = max(threshold, budget_threshold(worst, settings.review_budget, len(worst)).threshold or 0)
    return dict.fromkeys(names, threshold)


def recall_threshold(abusive_scores: np.ndarray, recall: float, confidence: float) -> Fitted:
    """The highest threshold that is shown to catch the share `recall` of abuse."""
    if not len(abusive_scores):
        raise KohateError(
            "decisions.review_recall needs abusive labelled rows that the model was not trained on and "
            "`suggest` did not pick, and there are none. Label some, or use decisions.review_budget, "
            "which needs only raw comments."
        )
    cuts = np.unique(abusive_scores)
    supported = _least_share(abusive_scores, cuts, confidence) >= recall
    if supported.any():
        return Fitted(float(cuts[supported].max()))
    note = _(
        "The held-out rows are too few to show that review catches {recall} of abuse: that takes at least "
        "{needed:,} abusive rows, and there are {rows:,}. The review threshold catches all of those, but may "
        "catch less of new abuse.",
        recall=_percent(recall),
        needed=ceil(log1p(-confidence) / log(recall)),
        rows=len(abusive_scores),
    )
    return Fitted(min(float(cuts[0]), EVEN_ODDS), note)


def block_threshold(
    abusive_scores: np.ndarray, clean_scores: np.ndarray, settings: DecisionSettings
) -> Fitted:
    """The lowest threshold that is shown to reach the target precision at the site's abuse rate."""
    rate, target = settings.abuse_rate, settings.block_precision
    if rate is None:
        note = _(
            "Nothing is blocked automatically, because precision depends on how common abuse is on your "
            "site. Give that share to `kohate calibrate`, as in --set decisions.abuse_rate=0.02."
        )
        return Fitted(None, note)
    if not len(abusive_scores) or not len(clean_scores):
        note = _(
            "Nothing is blocked automatically: that takes labelled rows, both abusive and harmless, that the "
            "model was not trained on. Give them to `kohate calibrate`."
        )
        return Fitted(None, note)
    cuts = np.unique(abusive_scores)
    recall = _least_share(abusive_scores, cuts, settings.confidence)
    passed = len(clean_scores) - _reaching(clean_scores, cuts)
    false_positive_rate = 1 - _lower_bound(passed, len(clean_scores), settings.confidence)
    precision = rate * recall / (rate * recall + (1 - rate) * false_positive_rate)
    if (precision >= target).any():
        return Fitted(float(cuts[precision >= target].min()))

    values = {
        "precision": _percent(target),
        "rate": _percent(rate),
        "clean": len(clean_scores),
        "best": float(precision.max()),
    }
    tolerable = rate * PLANNED_BLOCK_RECALL * (1 - target) / ((1 - rate) * target)
    needed = ceil(log1p(-settings.confidence) / log1p(-tolerable)) if tolerable < 1 else 1
    if len(clean_scores) < needed:
        note = _(
            "Nothing is blocked automatically: the validation set is too small to show {precision} precision "
            "at {rate} abuse. That takes at least {needed:,} clean rows, even for a model that blocks half "
            "of the abuse and none of them, and it has {clean:,}. The most that these rows support is "
            "{best:.0%}.",
            needed=needed,
            **values,
        )
    else:
        note = _(
            "Nothing is blocked automatically: no threshold is shown to reach {precision} precision at "
            "{rate} abuse on {abusive:,} abusive and {clean:,} clean rows. The most that these rows support "
            "is {best:.0%}. Label more rows, improve the model, or lower decisions.block_precision.",
            abusive=len(abusive_scores),
            **values,
        )
    return Fitted(None, note)


def _reaching(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """How many scores are at or above each cut."""
    return len(scores) - np.searchsorted(np.sort(scores), cuts, side="left")


def _least_share(scores: np.ndarray, cuts: np.ndarray, confidence: float) -> np.ndarray:
    """A lower bound on the share of such scores that reach each cut."""
    return _lower_bound(_reaching(scores, cuts), len(scores), confidence)


def _lower_bound(counts: np.ndarray, total: int, confidence: float) -> np.ndarray:
    # The light install has no scipy, and calibrates on raw comments alone.
    from scipy.special import betaincinv

    return np.where(counts > 0, betaincinv(np.maximum(counts, 1), total - counts + 1, 1 - confidence), 0.0)


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"
