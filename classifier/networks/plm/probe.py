"""The probe: a ridge regression on an encoder's untouched features, which gives its head a good start."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import logit
from sklearn.linear_model import RidgeCV
from torch import Tensor

from classifier.linear.regression import Regression
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import over_texts
from kohate_core.batching import sample_rows
from kohate_core.layered import Inputs
from kohate_core.runtime.ranks import on_first_rank

# Layers are tried from this share of the depth upwards.
LOWEST_SHARE = 7 / 12
MOST_ROWS = 2000
# On fewer rows the best layer is mostly the luckiest, and one at this share of the depth does better.
FEWEST_ROWS, USUAL_SHARE = 64, 10 / 12
# A hard label has infinite log odds. The probe aims at this probability instead.
SUREST = 0.97


def _ridge(features: np.ndarray, targets: np.ndarray) -> RidgeCV:
    """Its penalty is chosen by leave-one-out error, which is also its `best_score_`."""
    standardised = (features - features.mean(0)) / (features.std(0) + 1e-6)
    aims = logit(np.nan_to_num(targets).clip(1 - SUREST, SUREST))
    return RidgeCV(alphas=features.shape[1] * np.logspace(-2, 0.5, 6)).fit(standardised, aims)


def _sampled(texts: Sequence[str], targets: np.ndarray) -> tuple[list[str], np.ndarray]:
    rows = sample_rows(len(texts), MOST_ROWS, 0)
    return [texts[row] for row in rows.tolist()], targets[rows]


def best_layer(network: Plm, texts: Sequence[str], targets: np.ndarray) -> int:
    """The layer whose mean state best predicts the targets.

    An encoder's last layers serve its pretraining task, and an ELECTRA discriminator's are its weakest.
    """
    if len(texts) < FEWEST_ROWS:
        return round(USUAL_SHARE * network.depth)
    encoder, (texts, targets) = network.encoder, _sampled(texts, targets)
    layers = range(round(LOWEST_SHARE * network.depth), network.depth + 1)

    def means(inputs: Inputs) -> Tensor:
        streams = [encoder.run_to(inputs, layers[0])]
        for layer in layers[1:]:
            streams.append(encoder.run_between(streams[-1], layer - 1, layer))
        return torch.stack([each._replace(states=each.states.float()).mean() for each in streams], 1)

    features = over_texts(network, means, texts, network.precision, across_ranks=True).swapaxes(0, 1)
    return on_first_rank(lambda: layers[np.argmax([_ridge(each, targets).best_score_ for each in features])])


def start_from_probe(network: Plm, texts: Sequence[str], targets: np.ndarray, exclusive: int) -> None:
    """Set the network's head to the probe. The first `exclusive` outputs share a softmax."""
    texts, targets = _sampled(texts, targets)
    features = over_texts(network, network.features, texts, network.precision, across_ranks=True)
    ridge = on_first_rank(lambda: _ridge(features, targets))
    # The log odds between two classes are the difference of their logits, so each takes half.
    shares = np.where(np.arange(targets.shape[1]) < exclusive, 0.5, 1.0)
    probe = Regression(ridge.coef_.T * shares, ridge.intercept_ * shares)
    network.start_head(features.mean(0), features.std(0) + 1e-6, probe)
