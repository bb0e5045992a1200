"""Linear models on features learnt without labels. With few labels they beat a network trained alone."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

from classifier.decisions.policy import Policy
from classifier.linear import fit_regression
from classifier.ngrams import Tfidf
from classifier.plm.network import Plm
from kohate_core.labels import Labelled

PROBE_STRENGTH = 1.0
# So strong a penalty leaves the probe's logits small. Training would bend the encoder to widen them.
PROBE_GAIN = 2
TEACHER_STRENGTH = 0.6


def start_from_probe(network: Plm, features: np.ndarray, labelled: Labelled) -> None:
    """Set the head to a logistic regression. The first rows of `features` are the labelled ones."""
    centre, scale = features.mean(0), features.std(0) + 1e-6
    regression = fit_regression(
        (features[: len(labelled)] - centre) / scale, labelled, PROBE_STRENGTH / len(centre)
    )
    tensors = (network.centre, network.scale, network.output.weight, network.output.bias)
    with torch.no_grad():
        for tensor, values in zip(
            tensors,
            (centre, scale, PROBE_GAIN * regression.weight.T, PROBE_GAIN * regression.bias),
            strict=True,
        ):
            tensor.copy_(torch.from_numpy(values))


def _standardised(block: np.ndarray, weight: float) -> np.ndarray:
    """With a mean squared length of `weight`. That of a row of TF-IDF is 2."""
    return (block - block.mean(0)) / (block.std(0) + 1e-6) * (weight / block.shape[1]) ** 0.5


def teacher_probabilities(
    labelled: Labelled, pool: Sequence[str], encoded: np.ndarray | None, vectors: np.ndarray | None
) -> np.ndarray:
    """Guesses for the pool. The encoder's features and the mean word vectors have the labelled rows first."""
    count, texts = len(labelled), [*labelled.texts, *pool]
    tfidf = Tfidf.fit(texts, fewest_rows=1 + len(texts) // 6000).transform(texts)
    blocks = [] if encoded is None else [_standardised(encoded, 2)]
    if vectors is not None:
        # Each n-gram takes the mean vector of the comments that hold it, which carries over to rare words.
        of_ngrams = tfidf.T @ (vectors - vectors.mean(0)) / np.maximum(tfidf.sum(0), 1e-6)[:, None]
        blocks += [_standardised(vectors, 0.5), _standardised(tfidf @ of_ngrams, 0.5)]
    features = sparse.hstack([tfidf[:count], *(block[:count] for block in blocks)], format="csr")
    regression = fit_regression(features, labelled, TEACHER_STRENGTH)
    ngram_weight, *weights = np.split(
        regression.weight, np.cumsum([part.shape[1] for part in (tfidf, *blocks)])
    )
    logits = tfidf[count:] @ ngram_weight + regression.bias
    logits += sum(block[count:] @ weight for block, weight in zip(blocks, weights, strict=False))
    if not labelled.space.multi_label:
        # The fewer the labels, the flatter the regression. A fixed spread keeps the guesses of use.
        logits -= logits.mean(1, keepdims=True)
        logits /= np.sqrt(np.square(logits).mean()) + 1e-6
    return Policy().calibrate(logits, labelled.space)
