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
