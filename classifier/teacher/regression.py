"""Logistic regression on soft targets, which starts from given logits and moves them as the rows demand."""

from typing import Any

import numpy as np
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from classifier.linear.regression import Regression

MOST_ITERATIONS = 60
# A bias is penalised like the weight of a constant feature of this size.
BIAS_SCALE = 1.0


def probabilities(logits: np.ndarray, exclusive: int) -> np.ndarray:
    """The first `exclusive` outputs share a softmax, and each of the others has a sigmoid."""
    result = special.expit(logits)
    if exclusive:
        result[:, :exclusive] = special.softmax(logits[:, :exclusive], axis=1)
    return result


def fit_offset_regression(
    features: Any, targets: np.ndarray, offsets: np.ndarray, weights: np.ndarray, softmax: bool
) -> Regression:
    """What to add to `offsets`, under a standard normal prior on each coefficient.

    A feature that is scaled up is therefore believed on less evidence. `targets`, `offsets` and `weights`
    are `[rows, outputs]`. With `softmax`, a row's weights must all be equal.
    """
    shape, transposed = (features.shape[1] + 1, targets.shape[1]), features.T.tocsr()

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = flat.reshape(shape).astype(np.float32)
        logits = offsets + features @ values[:-1] + BIAS_SCALE * values[-1]
        if softmax:
            losses = targets * (special.logsumexp(logits, axis=1, keepdims=True) - logits)
        else:
            losses = np.logaddexp(0, logits) - targets * logits
        errors = (weights * (probabilities(logits, shape[1] * softmax) - targets)).astype(np.float32)
        gradient = np.vstack([transposed @ errors, BIAS_SCALE * errors.sum(0)]) + values
        return float((weights * losses).sum(dtype=float) + flat @ flat / 2), gradient.ravel().astype(float)

    options = {"maxiter": MOST_ITERATIONS, "maxcor": 5, "ftol": 1e-6}
    # The solver's operations are small, so more threads would only slow it down.
    with threadpool_limits(1):
        best = optimize.minimize(cost, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options)
    values = best.x.reshape(shape).astype(np.float32)
    return Regression(values[:-1], BIAS_SCALE * values[-1])
