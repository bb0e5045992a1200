"""Fit a teacher: one logistic regression, in which each block of features has a scale of its own.

The regression penalises all weights alike, so a block that is scaled up is believed on less evidence. A
prior's own answer has the largest scale, which is why ten labels a class are enough to begin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import linalg, sparse

from classifier.contrast import contrast_lines, group_names
from classifier.embeddings.vectors import Vectors
from classifier.linear.hashed import inverse_frequencies, ngram_matrix
from classifier.linear.regression import Regression, fit_regression, out_of_fold_logits
from classifier.teacher.model import Teacher
from classifier.teacher.priors import ModelPrior, Prior
from kohate_core.labels import Labelled

# Each is about the standard deviation of what its block may add to a comment's log odds.
MAIN_SCALE, SIDE_SCALE, NGRAM_SCALE, VECTOR_SCALE = 3.0, 0.9, 2.0, 0.6
# A prior is used if one of its answers goes with a label by this many standard errors. Less is asked
# where the task has a harmless label, since a prior about abuse is then expected to help.
EVIDENCE, EVIDENCE_FOR_ABUSE = 2.5, 1.0
# Where a prior answers the task's own question, the line between the classes starts where the prior draws
# it. This is about the standard deviation, in log odds, of how far a few labels may move it.
BIAS_SCALE = 0.5
# An n-gram's mean score is taken as if this many more comments held it and scored as usual.
SMOOTHING_ROWS = 8
SITE_WORDS_WEIGHT = 0.7


@dataclass(frozen=True)
class FittedTeacher:
    teacher: Teacher
    out_of_fold: np.ndarray
    """Each labelled row's logits, from a regression that did not see it."""
    pool_logits: np.ndarray
    unused: list[str]
    """The priors that showed no bearing on the labels."""


def fit_teacher(
    labelled: Labelled,
    pool: Sequence[str],
    priors: Sequence[Prior],
    vectors: Vectors | None = None,
) -> FittedTeacher:
    """All texts are normalised. The raw comments in `pool` set the scale of each feature."""
    known, texts = len(labelled), [*labelled.texts, *pool]
    answers = [prior.scores(labelled.texts) for prior in priors]
    bearing = [
        _has_bearing(own[:, : p.main_scores], labelled) for p, own in zip(priors, answers, strict=True)
    ]
    used = list(compress(priors, bearing))
    idf = inverse_frequencies(texts)
    ngrams = ngram_matrix(texts, idf)
    scores, site_words = [], [np.empty((len(idf), 0), np.float32)]
    for prior, own in zip(used, compress(answers, bearing), strict=True):
        own = np.vstack([own, prior.scores(pool)]) if pool else own
        site_words.append(_site_words(ngrams[known:], own[known:], prior, idf))
        scores.append(own + ngrams @ site_words[-1])
    all_scores = np.hstack([np.empty((len(texts), 0), np.float32), *scores])
    # Each dense feature is a weighted sum of n-grams or of priors' scores. So once the regression is fitted,
    # its weight can be handed back to those, and the teacher needs no word vectors.
    topics = _topics(texts, ngrams, vectors)
    mixes = linalg.block_diag(np.empty((0, 0)), *map(_prior_mix, scores, used))
    dense = np.hstack([ngrams @ topics, all_scores @ mixes])
    centre, seen = dense.mean(0), np.unique(ngrams[:known].indices)
    bias_scale = None
    if used and isinstance(used[0], ModelPrior) and labelled.space.counterparts(used[0].manifest.space):
        centre[topics.shape[1]], bias_scale = 0, BIAS_SCALE
    design = sparse.hstack([ngrams[:known][:, seen] * NGRAM_SCALE, dense[:known] - centre], format="csr")

    fitted = fit_regression(design, labelled, 1.0, bias_scale)
    direct, on_topics, on_mixes = np.split(fitted.weight, np.cumsum([len(seen), topics.shape[1]]))
    on_ngrams, on_scores = topics @ on_topics, mixes @ on_mixes
    on_ngrams[seen] += direct * NGRAM_SCALE
    bias = fitted.bias - centre @ fitted.weight[len(seen) :]
    logits = ngrams @ on_ngrams + all_scores @ on_scores + bias
    # With few labels and no prior, all logits are near 0 and would teach a network nothing. They are scaled
    # up to a standard deviation of 1.
    gain = 1.0 if labelled.space.multi_label else max(1.0, 1 / (logits.var(1).mean() ** 0.5 + 1e-6))
    weight = np.vstack([on_ngrams + np.hstack(site_words) @ on_scores, on_scores])
    regression = Regression((gain * weight).astype(np.float32), (gain * bias).astype(np.float32))
    return FittedTeacher(
        Teacher(idf, used, regression),
        gain * out_of_fold_logits(design, labelled, 1.0, bias_scale),
        gain * logits[known:],
        [prior.name for prior, kept in zip(priors, bearing, strict=True) if not kept],
    )


def _has_bearing(answers: np.ndarray, labelled: Labelled) -> bool:
    own = labelled.rows >= 0
    answers, targets = answers[own], labelled.targets[own]
    spreads = np.outer(answers.std(0), targets.std(0)) + 1e-9
    correlations = (answers - answers.mean(0)).T @ targets / len(targets) / spreads
    needed = EVIDENCE if labelled.space.clean is None else EVIDENCE_FOR_ABUSE
    return bool(np.abs(correlations).max() * len(targets) ** 0.5 >= needed)


def _site_words(ngrams: sparse.csr_array, scores: np.ndarray, prior: Prior, idf: np.ndarray) -> np.ndarray:
    """`[buckets, scores]`: what each n-gram adds to a prior's answers, learnt from the raw comments alone.

    A site's own slang is unknown to the prior, but it turns up in comments that the prior scores high. So do
    groups' names and the parts of innocent words such as 시발점, and those get nothing.
    """
    weights, answers = np.zeros((len(idf), scores.shape[1]), np.float32), scores[:, : prior.main_scores]
    if len(answers):
        present = ngrams.sign()
        means = present.T @ (answers - answers.mean(0)) / (present.sum(0)[:, None] + SMOOTHING_ROWS)
        weights[:, : prior.main_scores] = SITE_WORDS_WEIGHT * means.clip(0) ** 2 / (answers.std(0) + 1e-6)
        weights[ngram_matrix(contrast_lines("lookalikes") + group_names(), idf).indices] = 0
    return weights


def _scaled(mix: np.ndarray, values: np.ndarray, scale: float) -> np.ndarray:
    """`values` are what the columns of `mix` give. Their variances come to add up to `scale` squared."""
    return mix * (scale / max(1, mix.shape[1]) ** 0.5) / (values.std(0) + 1e-6)


def _prior_mix(scores: np.ndarray, prior: Prior) -> np.ndarray:
    """`[scores, features]`: the prior's answers, then what its side outputs say beyond those answers."""
    centred = scores - scores.mean(0)
    main, sides = np.split(np.eye(scores.shape[1]), [prior.main_scores], axis=1)
    sides = sides - main @ np.linalg.lstsq(centred @ main, centred @ sides)[0]
    return np.hstack([_scaled(main, centred @ main, MAIN_SCALE), _scaled(sides, centred @ sides, SIDE_SCALE)])


def _topics(texts: list[str], ngrams: sparse.csr_array, vectors: Vectors | None) -> np.ndarray:
    """`[buckets, width]`: for each n-gram, the mean word vector of the comments that hold it."""
    if vectors is None:
        return np.empty((ngrams.shape[1], 0), dtype=np.float32)
    means = vectors.mean_vectors(texts)
    topics = ngrams.T @ (means - means.mean(0)) / np.maximum(ngrams.sum(0), 1e-6)[:, None]
    return _scaled(topics, ngrams @ topics, VECTOR_SCALE).astype(np.float32)
