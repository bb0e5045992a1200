"""Temperature scaling (Guo et al., ICML 2017), held near 1 when there are few rows."""

import numpy as np

LOG_TEMPERATURE_SD = 0.5
"""The standard deviation of the normal prior on log T."""
LOG_TEMPERATURE_LIMIT = 4.0


def log_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    if multi_label:
        return -np.logaddexp(0, -logits)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def fit_temperature(logits: np.ndarray, targets: np.ndarray, multi_label: bool) -> float:
    from scipy.optimize import minimize_scalar

    # Add-one smoothing: a few rows that are all right would otherwise ask for total certainty.
    outcomes = 2 if multi_label else targets.shape[1]
    smoothed = (targets * len(targets) + 1) / (len(targets) + outcomes)

    # One label may be a slip. Among a few rows it would otherwise pass for proof that scores mean little.
    slip = 1 / (len(targets) + 2)

    def log_chances(scaled: np.ndarray) -> np.ndarray:
        return np.log((1 - slip) * np.exp(log_probabilities(scaled, multi_label)) + slip / outcomes)

    def cost(log_temperature: float) -> float:
        scaled = logits / np.exp(log_temperature)
        likelihood = (smoothed * log_chances(scaled)).sum()
        if multi_label:
            likelihood += ((1 - smoothed) * log_chances(-scaled)).sum()
        return float((log_temperature / LOG_TEMPERATURE_SD) ** 2 / 2 - likelihood)

    best = minimize_scalar(cost, bounds=(-LOG_TEMPERATURE_LIMIT, LOG_TEMPERATURE_LIMIT), method="bounded")
    return float(np.exp(best.x))
