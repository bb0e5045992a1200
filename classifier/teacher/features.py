"""The teacher's dense features. Each is a weighted sum of a comment's n-grams, or of its priors' scores.

The regression penalises all weights alike, so a feature that is scaled up is believed on less evidence. A
prior's own answer has the largest scale, which is why ten labels a class are enough to begin.
"""

import numpy as np
from scipy import sparse

from classifier.contrast import contrast_lines, group_names
from classifier.embeddings.vectors import Vectors
from classifier.linear.hashed import ngram_matrix

# Each is about the standard deviation of what its block of features may add to a comment's log odds.
MAIN_SCALE, SIDE_SCALE, NGRAM_SCALE, VECTOR_SCALE = 3.0, 0.9, 2.0, 0.6
# The share of its scale that is left to whatever tells hostile sentences from a site's usual abuse.
HOSTILE_SHARE = 0.15
# An n-gram's mean score is taken as if this many more comments held it and scored as usual.
SMOOTHING_ROWS = 8
SITE_WORDS_WEIGHT = 0.7


def site_words(ngrams: sparse.csr_array, scores: np.ndarray, main: int, idf: np.ndarray) -> np.ndarray:
    """`[buckets, scores]`: what each n-gram adds to a prior's `main` answers, learnt from raw comments alone.

    A site's own slang is unknown to the prior, but it turns up in comments that the prior scores high. So do
    groups' names and the parts of innocent words such as 시발점, and those get nothing.
    """
    weights, answers = np.zeros((len(idf), scores.shape[1]), np.float32), scores[:, :main]
    if len(answers):
        present = ngrams.sign()
        means = present.T @ (answers - answers.mean(0)) / (present.sum(0)[:, None] + SMOOTHING_ROWS)
        weights[:, :main] = SITE_WORDS_WEIGHT * means.clip(0) ** 2 / (answers.std(0) + 1e-6)
        weights[ngram_matrix(contrast_lines("lookalikes") + group_names(), idf).indices] = 0
    return weights


def prior_mix(scores: np.ndarray, main: int, hostile: np.ndarray) -> np.ndarray:
    """`[scores, features]`: a prior's `main` answers, then what its side outputs say beyond those answers.

    `hostile` holds its scores for threats and hate with no swearing, if they are to stay abusive. On a site
    whose abuse is nearly all swearing, the labels would otherwise teach that nothing else is.
    """
    centred = scores - scores.mean(0)
    answers, sides = np.split(np.eye(scores.shape[1]), [main], axis=1)
    sides = sides - answers @ np.linalg.lstsq(centred @ answers, centred @ sides)[0]
    sides = _scaled(sides, centred @ sides, SIDE_SCALE)
    if len(hostile):
        apart = (hostile.mean(0, keepdims=True) - scores.mean(0)) @ sides
        sides -= (1 - HOSTILE_SHARE) * sides @ apart.T @ apart / (np.square(apart).sum() + 1e-9)
    return np.hstack([_scaled(answers, centred @ answers, MAIN_SCALE), sides])


def topics(texts: list[str], ngrams: sparse.csr_array, vectors: Vectors | None) -> np.ndarray:
    """`[buckets, width]`: for each n-gram, the mean word vector of the comments that hold it."""
    if vectors is None:
        return np.empty((ngrams.shape[1], 0), dtype=np.float32)
    means = vectors.mean_vectors(texts)
    mix = ngrams.T @ (means - means.mean(0)) / np.maximum(ngrams.sum(0), 1e-6)[:, None]
    return _scaled(mix, ngrams @ mix, VECTOR_SCALE).astype(np.float32)


def _scaled(mix: np.ndarray, values: np.ndarray, scale: float) -> np.ndarray:
    """`values` are what the columns of `mix` give. Their variances come to add up to `scale` squared."""
    return mix * (scale / max(1, mix.shape[1]) ** 0.5) / (values.std(0) + 1e-6)
