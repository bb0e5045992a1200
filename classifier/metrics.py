"""Scores of a classifier, with their uncertainty. `truth` and `predicted` are boolean `[rows, labels]`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000
CONFIDENCE = 0.95
_CELLS_AT_ONCE = 4_000_000


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class ClassFigures:
    support: int
    predicted: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class PairedDifference:
    difference: float
    """The first model's macro-F1 minus the second's."""
    low: float
    high: float
    share_above_zero: float
    """The share of resamples in which the first model is strictly ahead."""


def macro_f1(truth: np.ndarray, predicted: np.ndarray, *, multi_label: bool | None = None) -> float:
    """As scikit-learn's: a single-label task averages over the labels present in either matrix.

    Unless `multi_label` says otherwise, matrices with one label in every row count as single-label.
    """
    counts = _outcomes(truth, predicted).sum(axis=0)
    return float(_macro(counts, _is_multi_label(multi_label, truth, predicted)))


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The share of rows with every label right."""
    return float((truth == predicted).all(axis=1).mean())


def per_class(truth: np.ndarray, predicted: np.ndarray) -> list[ClassFigures]:
    counts = _outcomes(truth, predicted).sum(axis=0)
    hits, support, chosen = counts
    columns = support, chosen, _ratio(hits, chosen), _ratio(hits, support), _f1(counts)
    return [ClassFigures(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def confusion(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Rows counted by `[true label, predicted label]`."""
    # scikit-learn and scipy.stats take a second to import, which training need not pay.
    from sklearn.metrics import confusion_matrix

    return confusion_matrix(truth.argmax(axis=1), predicted.argmax(axis=1), labels=range(truth.shape[1]))


def lrap(truth: np.ndarray, scores: np.ndarray) -> float:
    """Label-ranking average precision. A row with no true label scores 1."""
    from sklearn.metrics import label_ranking_average_precision_score

    return float(label_ranking_average_precision_score(truth, scores))


def f1_intervals(
    truth: np.ndarray, predicted: np.ndarray, seed: int = 0, *, multi_label: bool | None = None
) -> tuple[Interval, list[Interval]]:
    """Percentile bootstrap intervals of macro-F1, and of each label's F1."""
    counts = _resampled_sums(_outcomes(truth, predicted), seed)
    macro = _macro(counts, _is_multi_label(multi_label, truth, predicted))
    # A resample that happens to lack a rare label says nothing about that label.
    by_label = zip(_f1(counts).T, _present(counts).T, strict=True)
    return _percentiles(macro), [_percentiles(f1[present]) for f1, present in by_label]


def paired_difference(
    truth: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    seed: int = 0,
    *,
    multi_label: bool | None = None,
) -> PairedDifference:
    """Paired bootstrap of macro-F1: both models are scored on the same resampled rows."""
    multi_label = _is_multi_label(multi_label, truth, first, second)
    outcomes = np.stack([_outcomes(truth, first), _outcomes(truth, second)], axis=1)
    observed = _macro(outcomes.sum(axis=0), multi_label)
    resampled = _macro(_resampled_sums(outcomes, seed), multi_label)
    gaps = resampled[:, 0] - resampled[:, 1]
    interval = _percentiles(gaps)
    return PairedDifference(
        float(observed[0] - observed[1]), interval.low, interval.high, float((gaps > 0).mean())
    )


def correlation_z(scores: np.ndarray, truth: np.ndarray) -> float:
    """The correlation of scores with the truth, over all their columns, in standard errors."""
    scores, truth = scores - scores.mean(axis=0), truth - truth.mean(axis=0)
    correlation = (scores * truth).sum() / (np.linalg.norm(scores) * np.linalg.norm(truth) + 1e-12)
    return float(correlation * len(scores) ** 0.5)


def wilson_interval(count: int, total: int) -> Interval:
    """The interval of a rate. Unlike a bootstrap's, it keeps its width at 0 of n and at n of n."""
    from scipy.stats import binomtest

    return Interval(*map(float, binomtest(count, total).proportion_ci(CONFIDENCE, method="wilson")))


def _outcomes(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """`[rows, 3, labels]`: a hit, a true label, a predicted label. F1 needs only their sums over rows."""
    return np.stack([truth & predicted, truth, predicted], axis=1)


def _is_multi_label(stated: bool | None, *matrices: np.ndarray) -> bool:
    return any((matrix.sum(axis=1) != 1).any() for matrix in matrices) if stated is None else stated


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1)


def _f1(counts: np.ndarray) -> np.ndarray:
    return _ratio(2 * counts[..., 0, :], counts[..., 1, :] + counts[..., 2, :])


def _present(counts: np.ndarray) -> np.ndarray:
    return counts.sum(axis=-2) > 0


def _macro(counts: np.ndarray, multi_label: bool) -> np.ndarray:
    f1 = _f1(counts)
    return f1.mean(axis=-1) if multi_label else _ratio(f1.sum(axis=-1), _present(counts).sum(axis=-1))


def _resampled_sums(outcomes: np.ndarray, seed: int) -> np.ndarray:
    """The sum over rows in each resample.

    Rows with equal outcomes are interchangeable, so one multinomial draw over the few distinct kinds of
    row stands for a draw of every row.
    """
    flat = outcomes.reshape(len(outcomes), -1)
    packed = np.ascontiguousarray(np.packbits(flat, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, examples, sizes = np.unique(keys, return_index=True, return_counts=True)
    kinds = flat[examples].astype(float)
    random = np.random.default_rng(seed)
    chunk = max(1, _CELLS_AT_ONCE // len(kinds))
    sums = [
        random.multinomial(len(flat), sizes / len(flat), size=min(chunk, RESAMPLES - start)) @ kinds
        for start in range(0, RESAMPLES, chunk)
    ]
    return np.concatenate(sums).reshape(RESAMPLES, *outcomes.shape[1:])


def _percentiles(values: np.ndarray) -> Interval:
    if len(values) == 0:
        return Interval(0.0, 1.0)
    low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Interval(float(low), float(high))
