"""The share of abuse in a site's traffic, and the threshold with the best expected macro-F1 on it.

A labelled file shows how each class scores, but not how common it is: people label as much abuse as they can
find. Raw comments show how the two classes score together. A logistic curve, from a comment's score to the
chance that it is abusive, splits those scores into the two classes, and so implies a share of abuse. A curve
is as likely as it makes the scores of the labelled rows (the case-control likelihood).

A few labels leave many curves open, and the likeliest one is mostly luck. So every curve of a grid is kept,
and the threshold is the best on average over them. docs/decisions.md compares other estimators.

That assumes labelled rows which are typical of their class. Reported comments are not: their abuse is more
blatant than the traffic's, and their harmless rows are near misses. Both make the share look too low. So the
grid starts at a share that is estimated without the labels, from the starter's scores.

Scores here are log odds of abuse, which are 0 where a model of two equal classes is undecided.
"""

from typing import NamedTuple

import numpy as np

from kohate_core.logistic import expit, log_expit, logit

EDGES = np.linspace(-16, 16, 321)
CENTRES = (EDGES[1:] + EDGES[:-1]) / 2

SLOPES = np.exp(np.linspace(-1.2, 1.6, 10))
LOWEST_RATE, HIGHEST_RATE, RATES = 0.005, 0.97, 30
# Standard deviations of the normal priors. The first two say that the model is roughly calibrated.
LOG_SLOPE_SD = 0.5
INTERCEPT_SD = 0.5
LOGIT_RATE_SD = 0.8
USUAL_RATE = 0.2
MOST_EFFECTIVE_ROWS = 60
"""Labelled rows never match the traffic exactly, so past this many of a class, more bring no certainty."""
PRIOR_ROWS = 20
"""Each class's few scores are filled out with this many rows of an ordinary model."""
PRIOR_MEAN = 1.5
EM_SHRINKAGE = 0.2
"""How far each step of `least_abuse_rate` is pulled towards one half. With none, it often runs down to 0."""


class Estimate(NamedTuple):
    threshold: float
    """In log odds."""
    abuse_rate: float


def least_abuse_rate(scores: np.ndarray) -> float:
    """The share of abuse in raw comments, by expectation maximisation (Saerens et al., 2002).

    It errs low where the model that gave the `scores` does not know the site's own insults.
    """
    rate = 0.5
    for _ in range(50):
        rate = float(expit(scores + logit(rate + EM_SHRINKAGE * (0.5 - rate))).mean())
    return rate


def best_threshold(
    scores: np.ndarray,
    abusive: np.ndarray,
    traffic: np.ndarray | None,
    abuse_rate: float | None,
    abusive_labels: int = 1,
    suggested: np.ndarray | bool = False,
    least_rate: float = 0.0,
) -> Estimate:
    """The threshold with the best expected macro-F1, and the share of abuse that it expects.

    Args:
        scores: the log odds of held-out labelled rows. There may be none.
        abusive: which of those rows are abusive.
        traffic: the log odds of raw comments. Without them, the labelled rows stand for the traffic.
        abuse_rate: the traffic's share of abuse. If None, it is estimated.
        abusive_labels: how many of the model's labels mean abuse.
        suggested: which labelled rows were picked from the traffic for their scores. They do not show how
            their class scores, but they show the curve itself.
        least_rate: the lowest share of abuse that an estimate may have.
    """
    picked = scores[abusive & suggested], scores[~abusive & suggested]
    scores, abusive = (each[~np.broadcast_to(suggested, len(each))] for each in (scores, abusive))
    abusive_density = _class_density(scores[abusive], PRIOR_MEAN)
    if traffic is not None:
        # A sample may hold no abuse at all, and then its highest harmless scores must not stand in for some.
        density = (1 - LOWEST_RATE) * _density(traffic) + LOWEST_RATE * abusive_density
    else:
        abuse_rate = abuse_rate or float((abusive.sum() + 1) / (len(abusive) + 2))
        clean_density = _class_density(scores[~abusive], -PRIOR_MEAN)
        density = (1 - abuse_rate) * clean_density + abuse_rate * abusive_density

    lowest = np.clip(least_rate, LOWEST_RATE, HIGHEST_RATE)
    grid = expit(np.linspace(logit(lowest), logit(HIGHEST_RATE), RATES))
    rates = grid if abuse_rate is None else np.array([abuse_rate])
    intercepts = np.concatenate([_intercepts(density, slope, rates) for slope in SLOPES])
    slopes = np.repeat(SLOPES, len(rates))
    curves = intercepts[:, None] + slopes[:, None] * CENTRES
    abuse = expit(curves) * density
    shares = abuse.sum(axis=1)

    if_abusive, if_clean = expit(curves) / shares[:, None], expit(-curves) / (1 - shares[:, None])
    # As in the calibration, one row may have been given its label at random.
    slips = (if_clean - if_abusive) / 2 / (len(scores) + 2)
    log_likelihood = np.log(if_abusive + slips) @ _effective_counts(scores[abusive])
    log_likelihood += np.log(if_clean - slips) @ _effective_counts(scores[~abusive])
    log_likelihood += log_expit(curves) @ _counts(picked[0]) + log_expit(-curves) @ _counts(picked[1])
    prior_cost = (
        (np.log(slopes) / LOG_SLOPE_SD) ** 2
        + ((intercepts - logit(shares)) / INTERCEPT_SD) ** 2
        + ((logit(shares) - logit(USUAL_RATE)) / LOGIT_RATE_SD) ** 2
    )
    log_weights = log_likelihood - prior_cost / 2
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights))

    # Macro-F1 counts every abusive label, but a comment near the threshold often gets the wrong one of them,
    # so their weight grows more slowly than their number.
    expected = weights @ _macro_f1(abuse, density, abusive_labels**0.5)
    # Where the classes lie far apart, every threshold between them is as good: take the middle one.
    best = np.flatnonzero(expected >= expected.max() - 1e-4)
    return Estimate(float(EDGES[best[len(best) // 2]]), abuse_rate or float(weights @ shares))


def _counts(scores: np.ndarray) -> np.ndarray:
    return np.histogram(scores.clip(CENTRES[0], CENTRES[-1]), EDGES)[0]


def _effective_counts(scores: np.ndarray) -> np.ndarray:
    return _counts(scores) * MOST_EFFECTIVE_ROWS / max(len(scores), MOST_EFFECTIVE_ROWS)


def _density(scores: np.ndarray) -> np.ndarray:
    """The share of scores in each bin, smoothed by a normal kernel that narrows as they grow in number."""
    bandwidth = len(scores) ** -0.2
    kernel = np.exp(-(((CENTRES[:, None] - CENTRES) / bandwidth) ** 2) / 2)
    smoothed = kernel @ _counts(scores)
    return np.asarray(smoothed / smoothed.sum())


def _class_density(scores: np.ndarray, prior_mean: float) -> np.ndarray:
    # Calibrated log odds that are normal have a variance of twice their mean.
    prior = np.exp(-((CENTRES - prior_mean) ** 2) / (4 * abs(prior_mean)))
    seen = len(scores) * _density(scores) if len(scores) else 0
    return np.asarray((seen + PRIOR_ROWS * prior / prior.sum()) / (len(scores) + PRIOR_ROWS))


def _intercepts(density: np.ndarray, slope: float, rates: np.ndarray) -> np.ndarray:
    """For each rate, the intercept at which a curve of this slope calls that share of traffic abusive."""
    tried = np.linspace(-1, 1, 161) * (slope * EDGES[-1] + 10)
    return np.interp(rates, expit(tried[:, None] + slope * CENTRES) @ density, tried)


def _macro_f1(abuse: np.ndarray, density: np.ndarray, abuse_weight: float) -> np.ndarray:
    """`[curves, bins]`: the macro-F1 of holding each bin and all above it."""
    caught = abuse[:, ::-1].cumsum(axis=1)[:, ::-1]
    held, share = density[::-1].cumsum()[::-1], caught[:, :1]
    abuse_f1 = 2 * caught / (held + share)
    clean_f1 = 2 * (1 - held - share + caught) / (2 - held - share)
    return np.asarray((abuse_weight * abuse_f1 + clean_f1) / (abuse_weight + 1))
