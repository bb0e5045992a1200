"""`scipy.special`'s logistic functions, because the light install has no room for scipy."""

from typing import Any

import numpy as np


def log_expit(log_odds: Any) -> Any:
    return -np.logaddexp(0, np.negative(log_odds))


def expit(log_odds: Any) -> Any:
    return np.exp(log_expit(log_odds))


def logit(probability: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(probability) - np.log1p(np.negative(probability))
