"""The probe: a regression on an encoder's untouched features, which gives its head a good start."""

import numpy as np

from classifier.linear.regression import fit_regression
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import over_texts
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank


def start_from_probe(network: Plm, labelled: Labelled, pool: list[str]) -> np.ndarray:
    """Set the network's head to the probe, and return the probe's logits for `pool`."""
    texts = labelled.texts + pool
    log.info("Reading %d comments with the untrained network.", len(texts))
    features = over_texts(network, network.features, texts, network.precision, across_ranks=True)
    centre, scale = features.mean(0), features.std(0) + 1e-6
    known, unknown = np.split((features - centre) / scale, [len(labelled)])
    # The penalty grows with the width, so that a wider encoder does not fit the few labels more closely.
    probe = on_first_rank(lambda: fit_regression(known, labelled, 1 / features.shape[1]))
    network.start_head(centre, scale, probe)
    return probe.logits(unknown)
