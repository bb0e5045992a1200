"""The probe: a regression on an encoder's untouched features, which gives its head a good start."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from classifier.linear.regression import agreement, fit_regression, out_of_fold_logits
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import over_texts
from kohate_core.batching import sample_rows
from kohate_core.labels import Labelled
from kohate_core.layered import Inputs
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank

# The regression's penalty leaves its logits small. They are multiplied by this, or training would distort the
# encoder just to make them larger.
GAIN = 2
# A probe is tried on the layers from this share of the depth upwards, and on at most this many rows.
LOWEST_SHARE, MOST_ROWS = 7 / 12, 600


class Probe(NamedTuple):
    out_of_fold: np.ndarray
    """Each labelled row's logits, from a probe that did not see it."""
    on_others: np.ndarray


def _strength(features: np.ndarray) -> float:
    """The penalty grows with the width, so that a wider encoder does not fit the few labels more closely."""
    return 1 / features.shape[-1]


def best_layer(network: Plm, labelled: Labelled, margin: float) -> int:
    """The layer whose mean state best predicts the labels, by cross-validation.

    An encoder's last layers serve its pretraining task, and an ELECTRA discriminator's are its weakest.
    A lower layer wins only if its `agreement` with the labels is `margin` above the last one's.
    """
    encoder, rows = network.encoder, labelled.take(sample_rows(len(labelled), MOST_ROWS, 0))
    layers = range(round(LOWEST_SHARE * network.depth), network.depth + 1)

    def means(inputs: Inputs) -> Tensor:
        streams = [encoder.run_to(inputs, layers[0])]
        for layer in layers[1:]:
            streams.append(encoder.run_between(streams[-1], layer - 1, layer))
        return torch.stack([each._replace(states=each.states.float()).mean() for each in streams], 1)

    features = over_texts(network, means, rows.texts, network.precision, across_ranks=True)
    features = (features - features.mean(0)) / (features.std(0) + 1e-6)

    def choose() -> int:
        scores = [
            agreement(out_of_fold_logits(each, rows, _strength(each)), rows)
            for each in features.swapaxes(0, 1)
        ]
        scores[-1] += margin
        return layers[np.argmax(scores)]

    return on_first_rank(choose)


def start_from_probe(network: Plm, labelled: Labelled, others: list[str]) -> Probe:
    """Set the network's head to the probe."""
    texts = labelled.texts + others
    log.info("Reading %d comments with the untrained network.", len(texts))
    features = over_texts(network, network.features, texts, network.precision, across_ranks=True)
    centre, scale = features.mean(0), features.std(0) + 1e-6
    known, unknown = np.split((features - centre) / scale, [len(labelled)])
    probe = on_first_rank(lambda: fit_regression(known, labelled, _strength(known)).times(GAIN))
    network.start_head(centre, scale, probe)
    return Probe(
        GAIN * on_first_rank(lambda: out_of_fold_logits(known, labelled, _strength(known))),
        probe.logits(unknown),
    )
