"""Train a PLM or a TextCNN: build it, give it the teacher's guesses, and hand it to the loop."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from classifier.decisions.policy import Policy
from classifier.metrics import macro_f1
from classifier.model import Classifier
from classifier.networks.base import Network
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import over_texts, save_network
from classifier.networks.textcnn.build import build_textcnn
from classifier.networks.textcnn.by_length import ByLength
from classifier.networks.textcnn.network import TextCnn
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.examples import Examples
from kohate.pipeline.first_round import keep_best_layers, start_encoder
from kohate.pipeline.lesson import Lesson, trust
from kohate.pipeline.materials import Materials, is_blended
from kohate_core.batching import Part, spans
from kohate_core.fit.loop import fit
from kohate_core.fit.settings import FitSettings
from kohate_core.labels import Labelled
from kohate_core.runtime.hardware import device
from kohate_core.runtime.progress import progress_bar
from kohate_core.runtime.ranks import on_first_rank, rank, world_size
from kohate_core.storage.stage import Workspace
from mixtext.distributions import cross_entropy, grouped, log_probabilities
from mixtext.objectives import MixText, Supervised, TMix
from mixtext.schedule import Schedule
from mixtext.tmix import mix_layers

# On fewer rows, the best evaluation is mostly the luckiest one, so the last weights are kept.
FEWEST_ROWS_TO_SELECT = 300
FEWEST_ROWS_TO_GROUP = 16
# A smaller pool shows a network too little of what its teacher knows.
FEWEST_ROWS_TO_TEACH = 1000
TUTORED_ROWS = 1024


class Trained(NamedTuple):
    record: dict[str, Any]
    lesson: Lesson | None
    """With the encoder's vote, if there is one."""
    teacher_share: float


def train_network(
    splits: Splits,
    materials: Materials,
    config: Config,
    method: str,
    lesson: Lesson | None,
    space: Workspace,
) -> Trained:
    """Train the network, and save it in the draft."""
    torch.manual_seed(config.seed)
    pool = splits.pool if method == "mixtext" else []
    is_taught = bool(lesson and pool and config.mixtext.teacher_share)
    contrast = lesson.contrast if lesson and is_taught else ()
    examples = Examples.of(splits, [*pool, *contrast], materials.views, config)
    labelled, validation, pool = examples.labelled, examples.validation, examples.pool
    network, settings = _build(labelled, pool, materials, config).to(device()), config.network_fit
    if isinstance(network, Plm):
        keep_best_layers(network, examples.own, config, space.work)
    layers = mix_layers(network, config.mixtext.layers) if method != "supervised" else (network.depth,)
    leaning = trust(len(labelled)) if is_taught else 1.0
    parts = world_size() * settings.accumulation
    grouped_by_length = isinstance(network, TextCnn) and settings.batch_size >= FEWEST_ROWS_TO_GROUP * parts
    model = ByLength(network) if grouped_by_length else network
    schedule = Schedule(
        labelled,
        model.collate,
        config.mixtext.updated({"unlabeled_ratio": leaning * config.mixtext.unlabeled_ratio}),
        layers,
        settings.batch_size,
        config.seed,
        config.train.balance,
        examples.views,
        config.train.view_share,
        pool,
        parts=parts,
    )
    steps, own = settings.total_steps(len(labelled)), Part(rank(), world_size())
    scheduled = chain.from_iterable(schedule.texts(step, own) for step in range(steps))
    measured = examples.yardstick if lesson else []
    network.remember(chain(validation.texts, examples.own.texts, measured, pool * is_taught, scheduled))
    if isinstance(network, Plm) and config.plm.probe:
        lesson = start_encoder(network, examples, lesson, schedule if is_taught else None, config, space)
    if tutor := materials.tutor:
        schedule.teacher = on_first_rank(lambda: _labelled_by(tutor, splits.pool))
    elif lesson and is_taught:
        schedule.teacher = Policy().calibrate(lesson.on_pool, labelled.space)

    objective: Supervised
    if method == "mixtext":
        objective = MixText(model, labelled.space, config.mixtext, leaning)
    else:
        objective = (TMix if method == "tmix" else Supervised)(model, labelled.space)
    state = fit(
        objective,
        schedule,
        steps,
        settings,
        work=space.work,
        seed=config.seed,
        label=method,
        validate=(lambda: _validate(network, validation, settings)) if len(validation) else None,
        logs=space.logs,
    )
    on_first_rank(lambda: save_network(network, space.draft))
    name = f"TextCNN ({config.textcnn.variant})" if config.train.classifier == "textcnn" else config.plm.model
    how = "distillation" if tutor else {"tmix": "TMix", "mixtext": "MixText"}.get(method, "labels alone")
    record = {
        "description": f"{name}, trained with {how}",
        "history": state.history,
        "best_step": state.best_step,
    }
    if not (lesson and is_blended(config)):
        return Trained(record, lesson, 0.0)
    untaught = None
    if not is_taught or len(pool) < FEWEST_ROWS_TO_TEACH:
        untaught = over_texts(network, network, measured, settings.precision, across_ranks=True)
    return Trained(record, lesson, lesson.share(config.train.blend, untaught))


def _build(labelled: Labelled, pool: list[str], materials: Materials, config: Config) -> Network:
    count = len(labelled.space.names)
    if config.train.classifier == "textcnn":
        return build_textcnn(labelled.texts + pool, count, config.textcnn.shape(), materials.vectors)
    return Plm.from_pretrained(materials.encoder or config.plm.model, count, config.plm, config.fit.precision)


def _labelled_by(tutor: Classifier, texts: list[str]) -> np.ndarray:
    chunks = progress_bar(spans(len(texts), TUTORED_ROWS), label="teacher", unit=f"×{TUTORED_ROWS} rows")
    return np.concatenate([tutor.probabilities(texts[start:stop]) for start, stop in chunks])


def _validate(network: Network, validation: Labelled, settings: FitSettings) -> dict[str, float]:
    space = validation.space
    logits = over_texts(network, network, validation.texts, settings.precision, across_ranks=True)
    predicted = log_probabilities(torch.from_numpy(logits), space.multi_label)
    loss = float(
        cross_entropy(predicted, grouped(torch.from_numpy(validation.targets), space.multi_label)).mean()
    )
    score = macro_f1(validation.targets, space.decide(Policy().calibrate(logits, space)))
    figures = {"validation_loss": loss, "validation_macro_f1": score}
    return figures | {"score": score} if len(validation) >= FEWEST_ROWS_TO_SELECT else figures
