"""What a pretrained encoder takes from the labels alone, before MixText: its depth, and its guesses."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from classifier.networks.plm.network import Plm
from classifier.networks.plm.probe import best_layer, start_from_probe
from classifier.networks.scoring import over_texts
from kohate.config import Config
from kohate.pipeline.examples import Examples
from kohate.pipeline.lesson import Lesson, rescaled, trust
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


def start_encoder(
    network: Plm,
    examples: Examples,
    lesson: Lesson | None,
    schedule: Schedule | None,
    config: Config,
    space: Workspace,
) -> Lesson | None:
    """Set the head to the probe, and return `lesson` with the encoder's vote in it.

    With a `schedule` it first trains on the labelled rows alone, and then votes on the pool too. MixText
    holds a network to its guesses, and an untrained encoder's would keep it from what the labels can teach.
    """
    measured, settings = examples.yardstick if lesson else [], config.network_fit
    probe, labels = start_from_probe(network, examples.own, measured), examples.own.space
    guesses = probe.on_others[:0]
    if schedule:
        fit(
            Supervised(network, labels),
            replace(schedule, pool=()),
            settings.total_steps(len(schedule.labelled)),
            settings,
            work=space.work / "first-round",
            seed=config.seed,
            label="labels alone",
            logs=space.logs,
        )
        logits = over_texts(network, network, measured + examples.pool, settings.precision, across_ranks=True)
        # The network has learnt its few labels by heart, and is far surer of itself than it should be.
        guesses = rescaled(logits[len(measured) :], logits[: len(measured)], probe.on_others, labels)
    if lesson is None:
        return None
    shared = np.isin(examples.own.rows, lesson.rows.rows)
    return lesson.beside(probe.out_of_fold[shared], probe.on_others, guesses)
