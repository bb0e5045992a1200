"""What a pretrained encoder takes from the labels alone, before MixText: its depth, and its guesses."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from classifier.networks.plm.network import Plm
from classifier.networks.plm.probe import best_layer
from classifier.networks.scoring import over_texts
from kohate.config import Config
from kohate.pipeline.lesson import trust
from kohate_core.encoders.encoder import LayeredEncoder
from kohate_core.fit.loop import fit
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.atomic import write_json
from kohate_core.storage.stage import Workspace
from mixtext.objectives import Supervised
from mixtext.schedule import Schedule

FEWEST_LAYERS_TO_CUT, LAYER_MARGIN = 6, 0.01


def keep_best_layers(network: Plm, labelled: Labelled, config: Config, work: Path) -> None:
    """The choice is written down, because a checkpoint fits only the layers that it was made with."""
    encoder, choice = network.encoder, work / "depth.json"
    is_free = config.plm.probe and config.plm.head == "mean" and not config.mixtext.layers
    if not (is_free and isinstance(encoder, LayeredEncoder) and encoder.depth >= FEWEST_LAYERS_TO_CUT):
        return
    if not on_first_rank(lambda: choice.exists() or any(work.glob("step-*"))):
        # With many labels, training can put the last layers to use however they start.
        depth = best_layer(network, labelled, LAYER_MARGIN / trust(len(labelled)))
        on_first_rank(lambda: write_json(choice, depth))
    depth = on_first_rank(lambda: int(choice.read_bytes()) if choice.exists() else encoder.depth)
    log.info("Keeping %d of the encoder's %d layers.", depth, encoder.depth)
    encoder.keep_layers(depth)
    network.freeze(config.plm)


def first_round(
    network: Plm, schedule: Schedule, texts: list[str], config: Config, space: Workspace
) -> np.ndarray:
    """Train on the labelled rows alone, and return the logits of `texts`.

    MixText holds a network to its guesses. Guessed by the untrained encoder, they would keep it from what
    the labels can teach, and it would end up little better than its probe.
    """
    settings, labelled = config.plm.fit, schedule.labelled
    fit(
        Supervised(network, labelled.space),
        replace(schedule, pool=()),
        settings.total_steps(len(labelled)),
        settings,
        work=space.work / "first-round",
        seed=config.seed,
        label="labels alone",
        logs=space.logs,
    )
    return over_texts(network, network, texts, settings.precision, across_ranks=True)
