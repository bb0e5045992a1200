"""Linear models on features learnt without labels. With few labels they beat a network trained alone."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

from classifier.linear import fit_regression
from classifier.ngrams import Tfidf
from classifier.plm.network import Plm
from kohate_core.labels import Labelled

PROBE_STRENGTH = 0.003
TEACHER_STRENGTH = 2.0


def start_from_probe(network: Plm, features: np.ndarray, labelled: Labelled) -> None:
    """Set the head to a logistic regression. The first rows of `features` are the labelled ones."""
    centre, scale = features.mean(0), features.std(0) + 1e-6
    regression = fit_regression((features[: len(labelled)] - centre) / scale, labelled, PROBE_STRENGTH)
    tensors = (network.centre, network.scale, network.output.weight, network.output.bias)
    with torch.no_grad():
        for tensor, values in zip(
            tensors, (centre, scale, regression.weight.T, regression.bias), strict=True
        ):
            tensor.copy_(torch.from_numpy(values))


def teacher_logits(labelled: Labelled, pool: Sequence[str], dense: Sequence[np.ndarray]) -> np.ndarray:
    """Logits for the pool. Each dense block has the labelled rows first, then those of the pool."""
    count, tfidf = len(labelled), Tfidf.fit(labelled.texts)
    blocks = [(block - block.mean(0)) / ((block.std(0) + 1e-6) * block.shape[1] ** 0.5) for block in dense]
    features = sparse.hstack(
        [tfidf.transform(labelled.texts), *(block[:count] for block in blocks)], format="csr"
    )
    regression = fit_regression(features, labelled, TEACHER_STRENGTH)
    weights = np.split(regression.weight, np.cumsum([len(tfidf.idf), *(block.shape[1] for block in blocks)]))
    logits = tfidf.transform(pool) @ weights[0] + regression.bias
    return logits + sum(block[count:] @ weight for block, weight in zip(blocks, weights[1:], strict=False))
