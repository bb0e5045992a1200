"""Labels as `[rows, groups, classes]`: one group of classes, or one yes/no group for each of many labels.

With this shape, every formula is written once for both kinds of task.
"""

import torch
from torch import Tensor


def log_probabilities(logits: Tensor, multi_label: bool) -> Tensor:
    logits = logits.float()
    grouped = torch.stack([logits, torch.zeros_like(logits)], -1) if multi_label else logits[:, None]
    return grouped.log_softmax(-1)


def grouped(probabilities: Tensor, multi_label: bool) -> Tensor:
    probabilities = probabilities.float()
    return torch.stack([probabilities, 1 - probabilities], -1) if multi_label else probabilities[:, None]


def cross_entropy(log_predicted: Tensor, targets: Tensor) -> Tensor:
    """One value for each row."""
    return -(targets * log_predicted).sum(-1).mean(-1)


def entropy(probabilities: Tensor) -> Tensor:
    return -torch.xlogy(probabilities, probabilities).sum(-1).mean(-1)


def sharpen(probabilities: Tensor, temperature: float) -> Tensor:
    """In log space, since a power of a small probability underflows."""
    return (probabilities.clamp_min(1e-30).log() / temperature).softmax(-1)
