"""Fit a teacher: one logistic regression on n-grams, on priors' scores and on word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from classifier.embeddings.vectors import Vectors
from classifier.linear.hashed import inverse_frequencies, ngram_matrix
from classifier.linear.regression import Regression, fit_regression, out_of_fold_logits
from classifier.teacher.features import NGRAM_SCALE, prior_mix, site_words, topics
from classifier.teacher.model import Teacher
from classifier.teacher.priors import ModelPrior, Prior
from kohate_core.labels import Labelled

# A prior is used if one of its answers goes with a label by this many standard errors. Less is asked
# where the task has a harmless label, since a prior about abuse is then expected to help.
EVIDENCE, EVIDENCE_FOR_ABUSE = 2.5, 1.0
# Where a prior is a filter of two classes and so is the task, the line between them starts where the prior
# draws it. This is about the standard deviation, in log odds, of how far a few labels may move it.
BIAS_SCALE = 0.5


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
    hostile: Sequence[str] = (),
) -> FittedTeacher:
    """All texts are normalised.

    Args:
        labelled: the rows that weigh the features.
        pool: raw comments. They show the site's own words, and set the scale of each feature.
        priors: those that show no bearing on the labels are left out.
        vectors: word vectors of the site's text.
        hostile: sentences that a filter among the priors rightly flags, and that should stay flagged.
    """
    known, texts = len(labelled), [*labelled.texts, *pool]
    idf = inverse_frequencies(texts)
    ngrams = ngram_matrix(texts, idf)
    used, words, scores, mixes, anchored = [], [], [], [], []
    for prior in priors:
        own, main = prior.scores(labelled.texts), prior.main_scores
        if not _has_bearing(own[:, :main], labelled):
            continue
        own = np.vstack([own, prior.scores(pool)]) if pool else own
        is_filter = isinstance(prior, ModelPrior) and labelled.space.counterparts(prior.manifest.space)
        anchored += [bool(is_filter), *[False] * (own.shape[1] - 1)]
        used.append(prior)
        words.append(site_words(ngrams[known:], own[known:], main, idf))
        scores.append(own + ngrams @ words[-1])
        mixes.append(prior_mix(scores[-1], main, prior.scores(hostile) if is_filter and hostile else own[:0]))
    all_scores = np.hstack([np.empty((len(texts), 0), np.float32), *scores])
    # Once the regression is fitted, a dense feature's weight is handed back to the n-grams or the scores that
    # it is made of. So the finished teacher needs no word vectors.
    of_scores, of_ngrams = linalg.block_diag(np.empty((0, 0)), *mixes), topics(texts, ngrams, vectors)
    dense = np.hstack([all_scores @ of_scores, ngrams @ of_ngrams])
    centre, seen = dense.mean(0), np.unique(ngrams[:known].indices)
    # Suggested rows lie around the review threshold, and would be at odds with a line that cannot move.
    bias_scale = BIAS_SCALE if any(anchored) and not labelled.is_suggested.any() else None
    centre[np.flatnonzero(anchored)] = 0
    design = sparse.hstack([ngrams[:known][:, seen] * NGRAM_SCALE, dense[:known] - centre], format="csr")

    fitted = fit_regression(design, labelled, 1.0, bias_scale)
    direct, on_mixes, on_topics = np.split(fitted.weight, np.cumsum([len(seen), len(of_scores)]))
    on_ngrams, on_scores = of_ngrams @ on_topics, of_scores @ on_mixes
    on_ngrams[seen] += direct * NGRAM_SCALE
    bias = fitted.bias - centre @ fitted.weight[len(seen) :]
    logits = ngrams @ on_ngrams + all_scores @ on_scores + bias
    # With few labels and no prior, all logits are near 0 and would teach a network nothing. They are scaled
    # up to a standard deviation of 1.
    gain = 1.0 if labelled.space.multi_label else max(1.0, 1 / (logits.var(1).mean() ** 0.5 + 1e-6))
    weight = np.vstack([on_ngrams + np.hstack(words) @ on_scores if used else on_ngrams, on_scores])
    regression = Regression((gain * weight).astype(np.float32), (gain * bias).astype(np.float32))
    return FittedTeacher(
        Teacher(idf, used, regression),
        gain * out_of_fold_logits(design, labelled, 1.0, bias_scale),
        gain * logits[known:],
        [prior.name for prior in priors if prior not in used],
    )


def _has_bearing(answers: np.ndarray, labelled: Labelled) -> bool:
    own = labelled.rows >= 0
    answers, targets = answers[own], labelled.targets[own]
    spreads = np.outer(answers.std(0), targets.std(0)) + 1e-9
    correlations = (answers - answers.mean(0)).T @ targets / len(targets) / spreads
    needed = EVIDENCE if labelled.space.clean is None else EVIDENCE_FOR_ABUSE
    return bool(np.abs(correlations).max() * len(targets) ** 0.5 >= needed)
