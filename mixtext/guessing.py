"""Guessing the labels of unlabeled rows. All arguments have the shape of `distributions`."""

from torch import Tensor

ALIGNMENT_ROUNDS = 5
TINY = 1e-30


def sharpen(probabilities: Tensor, temperature: float) -> Tensor:
    """In log space, since a power of a small probability underflows."""
    return (probabilities.clamp_min(TINY).log() / temperature).softmax(-1)


def align(probabilities: Tensor, balance: Tensor) -> Tensor:
    """Rescale the classes until the rows' mean is `balance`. Left alone, one class swallows the rest."""
    for _ in range(ALIGNMENT_ROUNDS):
        probabilities = probabilities.clamp_min(1e-8)
        probabilities = probabilities * balance.clamp_min(1e-8) / probabilities.mean(0)
        probabilities = probabilities / probabilities.sum(-1, keepdim=True)
    return probabilities


def confidence_weights(probabilities: Tensor, power: float) -> Tensor:
    """One weight for each row, with a mean of 1: low for a guess that is near chance."""
    chance = 1 / probabilities.shape[-1]
    weights = (probabilities.amax(-1).mean(-1) - chance).clamp_min(1e-6) ** power
    return weights / weights.mean()
