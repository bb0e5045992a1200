"""Fit the teacher: to a finished model's answers, to the words of raw comments, and to the labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from classifier.contrast import contrast_lines, group_names
from classifier.linear.hashed import inverse_frequencies, ngram_matrix
from classifier.linear.regression import FOLDS, Regression, rarest_labels
from classifier.teacher.model import Teacher, prior_scores
from classifier.teacher.priors import SeedWords
from classifier.teacher.regression import fit_offset_regression
from kohate_core.labels import Labelled, LabelSpace

# Each is about the standard deviation of what the labels may add to a comment's logits through its features.
NGRAM_SCALE, START_SCALE, CATEGORY_SCALE, TOPIC_SCALE, SEED_WORD_SCALE = 2.5, 0.3, 0.5, 1.5, 2.0
SOFT_TARGET_SCALE = 2.0
# Wider embeddings are cut to their principal components, since each topic has a row for every n-gram.
MOST_TOPICS = 128
# An n-gram's mean score is taken as if this many more comments held it and scored as usual.
SMOOTHING_ROWS = 8
SITE_WORDS_WEIGHT = 0.7


def blank_teacher(texts: Sequence[str], outputs: int) -> Teacher:
    idf = inverse_frequencies(texts)
    zeros = np.zeros((len(idf) + 1, outputs), np.float32)
    return Teacher(idf, (), Regression(zeros[:-1], zeros[-1]))


def fit_to_targets(teacher: Teacher, texts: Sequence[str], targets: np.ndarray, exclusive: int) -> Teacher:
    """`teacher`, moved towards `[texts, outputs]` probabilities. A NaN says nothing of its output.

    The first `exclusive` outputs share a softmax.
    """
    ngrams = ngram_matrix(texts, teacher.idf)
    offsets, (weight, bias) = teacher.regression.logits(ngrams), map(np.copy, teacher.regression)
    groups = [slice(exclusive)] * bool(exclusive) + [slice(n, n + 1) for n in range(exclusive, len(bias))]
    for group in groups:
        if len(known := np.flatnonzero(~np.isnan(targets[:, group]).any(1))):
            seen = np.flatnonzero(np.bincount(ngrams[known].indices))
            features, aims = ngrams[known][:, seen], targets[known, group]
            # N-grams that lean to one side are penalised less (Wang and Manning, 2012).
            scale = SOFT_TARGET_SCALE * (0.3 + _log_count_ratios(features, aims))
            change = fit_offset_regression(
                features @ sparse.diags_array(scale),
                aims,
                offsets[known, group],
                np.ones_like(aims),
                aims.shape[1] > 1,
            )
            unscaled: np.ndarray = sparse.diags_array(scale) @ change.weight
            weight[seen, group] += unscaled
            bias[group] += change.bias
    return replace(teacher, regression=Regression(weight, bias))


def _log_count_ratios(ngrams: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    present = ngrams.sign().T
    inside, outside = 1 + present @ targets, 1 + present @ (1 - targets)
    return np.abs(np.log(inside / inside.sum(0) * outside.sum(0) / outside)).max(1).astype(np.float32)


def with_site_words(teacher: Teacher, pool: Sequence[str], space: LabelSpace) -> Teacher:
    """A site's own slang is unknown to the teacher, but it turns up in raw comments that score high.

    So do groups' names and the parts of innocent words such as 시발점, and those get nothing.
    """
    ngrams, (weight, bias) = ngram_matrix(pool, teacher.idf), map(np.copy, teacher.regression)
    abusive, present = np.flatnonzero(~space.clean_columns), ngrams.sign()
    scores = ngrams @ (weight[:, abusive].mean(1) - weight[:, space.clean_columns.argmax()])
    means = present.T @ (scores - scores.mean()) / (present.sum(0) + SMOOTHING_ROWS)
    added = SITE_WORDS_WEIGHT * means.clip(0) ** 2 / (scores.std() + 1e-6)
    added[ngram_matrix(contrast_lines("lookalikes") + group_names(), teacher.idf).indices] = 0
    weight[:, abusive] += added[:, None]
    bias[abusive] -= (ngrams @ added).mean()
    return replace(teacher, regression=Regression(weight, bias))


def fit_to_labels(
    teacher: Teacher,
    labelled: Labelled,
    pool: Sequence[str],
    embeddings: np.ndarray | None = None,
    seed_words: tuple[str, ...] = (),
) -> tuple[Teacher, np.ndarray]:
    """`teacher`, moved towards the labels, and each row's logits from a fit that did not see it.

    The labels weigh each n-gram, and a few sums over n-grams: the teacher's outputs so far, and topics from
    the `embeddings` of the labelled texts and the pool. The weights of such a sum go back to its n-grams, so
    the result is one table. All texts are normalised.
    """
    known, count = len(labelled), len(labelled.space.names)
    texts, (weight, bias) = [*labelled.texts, *pool], map(np.copy, teacher.regression)
    ngrams, priors = ngram_matrix(texts, teacher.idf), (SeedWords(seed_words),) * bool(seed_words)
    # All that it knows gains weight together, or insults that the new labels lack would fall behind.
    blocks = [(weight[:, :count], START_SCALE), (weight[:, count:], CATEGORY_SCALE)]
    if embeddings is not None:
        blocks.append((_topics(ngrams, embeddings), TOPIC_SCALE))
    sums = np.hstack([_scaled(block, ngrams, scale) for block, scale in blocks])
    dense, seen = ngrams[:known] @ sums, np.unique(ngrams[:known].indices)
    centre, words = dense.mean(0), SEED_WORD_SCALE * prior_scores(priors, labelled.texts)
    features = sparse.hstack([NGRAM_SCALE * ngrams[:known][:, seen], dense - centre, words], format="csr")
    offsets = teacher.regression.logits(ngrams[:known])[:, :count]
    targets, weights = labelled.targets.astype(np.float32), _balancing_weights(labelled)

    def fitted(rows: np.ndarray) -> Regression:
        softmax = not labelled.space.multi_label
        return fit_offset_regression(features[rows], targets[rows], offsets[rows], weights[rows], softmax)

    # Dealt out class by class, so that every fold has its share of each.
    folds, out_of_fold = rarest_labels(labelled).argsort(kind="stable").argsort() % FOLDS, offsets.copy()
    for fold in np.unique(folds):
        held = folds == fold
        out_of_fold[held] += fitted(np.flatnonzero(~held)).logits(features[np.flatnonzero(held)])

    change = fitted(np.arange(known))
    on_ngrams, on_sums, on_words = np.split(change.weight, np.cumsum([len(seen), len(centre)]))
    weight[:, :count] += sums @ on_sums
    weight[seen, :count] += NGRAM_SCALE * on_ngrams
    bias[:count] += change.bias - centre @ on_sums
    weight = np.vstack([weight, np.pad(SEED_WORD_SCALE * on_words, ((0, 0), (0, len(bias) - count)))])
    return Teacher(teacher.idf, priors, Regression(weight, bias)), out_of_fold


def _balancing_weights(labelled: Labelled) -> np.ndarray:
    """`[rows, labels]`: each class weighs the same in all, and so does each yes and no of many labels."""
    shares, targets = labelled.shares(), labelled.targets
    if labelled.space.multi_label:
        return 0.5 / np.where(targets, shares, 1 - shares)
    return np.repeat(1 / (len(shares) * targets @ shares)[:, None], len(shares), axis=1)


def _topics(ngrams: sparse.csr_array, embeddings: np.ndarray) -> np.ndarray:
    """`[buckets, width]`: for each n-gram, the mean embedding of the comments that hold it."""
    centred = (embeddings - embeddings.mean(0)).astype(np.float32)
    if centred.shape[1] > MOST_TOPICS:
        centred = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -MOST_TOPICS:]
    return (ngrams @ sparse.diags_array(1 / np.maximum(ngrams.sum(0), 1e-6))).T @ centred


def _scaled(block: np.ndarray, ngrams: sparse.csr_array, scale: float) -> np.ndarray:
    """`block`, scaled so that the variances of its sums over the comments add up to `scale` squared."""
    deviations = (ngrams @ block).std(0)
    return (block * (scale / max(1, block.shape[1]) ** 0.5 / (deviations + 1e-6))).astype(
        np.float32, copy=False
    )
