"""The network of a run, a PLM or a TextCNN, and the three ways in which it trains."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from classifier.metrics import macro_f1
from classifier.model import Classifier
from classifier.networks.base import Network
from classifier.networks.plm.network import Plm
from classifier.networks.plm.probe import best_layer, start_from_probe
from classifier.networks.saving import WEIGHTS
from classifier.networks.scoring import over_texts
from classifier.networks.textcnn.build import build_textcnn
from classifier.networks.textcnn.by_length import ByLength
from classifier.teacher.regression import probabilities
from kohate.config import Config
from kohate.pipeline.start import Start, exclusive_outputs
from kohate_core.batching import Part
from kohate_core.encoders.encoder import LayeredEncoder
from kohate_core.encoders.hub import STARTER, locate
from kohate_core.encoders.loading import is_small, load_encoder
from kohate_core.fit.loop import fit
from kohate_core.fit.settings import FitSettings
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.layered import Inputs, LayeredModel
from kohate_core.runtime.hardware import device
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank, rank, world_size
from kohate_core.storage.atomic import write_json
from kohate_core.storage.bundle import bundled
from kohate_core.storage.stage import Workspace
from mixtext.distributions import cross_entropy, grouped, log_probabilities
from mixtext.objectives import MixText, Supervised, TMix
from mixtext.schedule import Examples, Schedule
from mixtext.tmix import mix_layers

LARGE_ENCODER_RATE, SMALL_ENCODER_RATE = 3e-5, 1.5e-3
# On fewer rows, the best evaluation is mostly the luckiest one, so the last weights are kept.
FEWEST_ROWS_TO_SELECT = 300
FEWEST_ROWS_TO_GROUP = 16
FEWEST_LAYERS_TO_CUT = 6


def new_network(
    encoder: str | Path | None, vectors: Path | None, texts: Sequence[str], outputs: int, config: Config
) -> Network:
    """A PLM on `encoder`, or else a TextCNN, whose vocabulary comes from `texts`."""
    torch.manual_seed(config.seed)
    if encoder is None:
        return build_textcnn(texts, outputs, config.textcnn.shape(), vectors).to(device())
    return Plm.from_pretrained(encoder, outputs, config.plm, config.fit.precision).to(device())


@dataclass
class Trainer:
    """All texts are normalised."""

    network: Network
    space: LabelSpace
    views: Mapping[str, Sequence[str]]
    validation: Labelled
    config: Config
    workspace: Workspace
    history: list[dict[str, float]] = field(default_factory=list)
    """The learning curve of the last step that ran."""

    @property
    def has_large_encoder(self) -> bool:
        return isinstance(self.network, Plm) and not is_small(self.network.encoder.config)

    @property
    def settings(self) -> FitSettings:
        config, network = self.config, self.network
        if not isinstance(network, Plm):
            return config.fit.of(config.textcnn.fit, config.train.average)
        rate = LARGE_ENCODER_RATE if self.has_large_encoder else SMALL_ENCODER_RATE
        return config.fit.of(config.plm.fit, config.train.average, rate)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        self.network.remember(texts)
        return over_texts(self.network, self.network, texts, self.settings.precision, across_ranks=True)

    def embeddings(self, texts: Sequence[str]) -> np.ndarray:
        """The mean of each text's last hidden states."""
        network, precision = self.network, self.settings.precision
        network.remember(texts)

        def mean_state(inputs: Inputs) -> torch.Tensor:
            return network.run_to(inputs, network.depth)[0].mean()

        return over_texts(network, mean_state, texts, precision, across_ranks=True)

    @torch.no_grad()
    def start_from_starter(self) -> None:
        """Give an adapted copy of the starter's masked LM all that the starter's filter has learnt.

        Both were trained from the same weights, so their changes can be added (Ilharco et al., 2023). A small
        heap of comments could never teach as much by distillation.
        """
        network, starter = self.network, Start(Classifier.load(bundled("starter/filter")), self.space)
        trained = {name: weight.float() for name, weight in load_file(starter.model.folder / WEIGHTS).items()}
        for name, weight in load_encoder(locate(STARTER), 0.0).named_parameters("encoder.model"):
            trained[name] += network.get_parameter(name).cpu() - weight
        theirs = torch.column_stack([trained["output.weight"], trained["output.bias"]]).numpy()
        head = torch.from_numpy(starter.translated(theirs.T).T[: network.output.out_features])
        network.load_state_dict(trained | {"output.weight": head[:, :-1], "output.bias": head[:, -1]})

    def probe(self, examples: Examples) -> None:
        """Start a PLM's head from a regression, on the layer that suits `examples` best."""
        network, (texts, targets), settings = self.network, examples, self.config.plm
        if not isinstance(network, Plm) or not settings.probe or targets is None:
            return
        encoder, choice = network.encoder, self.workspace.work / "depth.json"
        is_free = settings.head == "mean" and not self.config.mixtext.layers
        if is_free and isinstance(encoder, LayeredEncoder) and encoder.depth >= FEWEST_LAYERS_TO_CUT:
            # The choice is written down, because a checkpoint fits only the layers that it was made with.
            if not on_first_rank(choice.exists):
                depth = best_layer(network, texts, targets[:, : len(self.space.names)])
                on_first_rank(lambda: write_json(choice, depth))
            depth = on_first_rank(lambda: int(choice.read_bytes()))
            log.info("Keeping %d of the encoder's %d layers.", depth, encoder.depth)
            encoder.keep_layers(depth)
            network.freeze(settings)
        start_from_probe(network, texts, targets, exclusive_outputs(self.space))

    def distil(self, pool: Examples, name: str = "distillation") -> None:
        """Learn soft targets. Each view takes its source's."""
        size = round(self.settings.batch_size * (1 + self.config.mixtext.unlabeled_ratio))
        steps = math.ceil(self.config.mixtext.epochs / 2 * len(pool.texts) / size)
        self._fit(name, Supervised, pool, steps, batch_size=size)

    def fine_tune(self, labelled: Examples, shares: np.ndarray | None, mix: bool = False) -> None:
        steps = self.settings.total_steps(len(labelled.texts))
        self._fit("fine-tuning", TMix if mix else Supervised, labelled, steps, shares)

    def mixtext(self, labelled: Examples, shares: np.ndarray | None, pool: Examples) -> None:
        settings = self.config.mixtext
        steps = math.ceil(
            settings.epochs * len(pool.texts) / settings.unlabeled_ratio / self.settings.batch_size
        )
        if pool.targets is None:
            # No fine-tuning came first, so this is where the labels get their passes.
            steps = max(steps, self.settings.total_steps(len(labelled.texts)))
        self._fit(
            "MixText", lambda model, space: MixText(model, space, settings), labelled, steps, shares, pool
        )

    def _fit(
        self,
        name: str,
        objective: Callable[[LayeredModel, LabelSpace], Supervised],
        examples: Examples,
        steps: int,
        shares: np.ndarray | None = None,
        pool: Examples | None = None,
        batch_size: int | None = None,
    ) -> None:
        """With the labels' `shares` of `examples`, it trains as if the classes were of equal size."""
        network, config, settings, space = self.network, self.config, self.settings, self.space
        steps, batch_size = min(steps, settings.max_steps or steps), batch_size or settings.batch_size
        parts = world_size() * settings.accumulation
        by_length = not isinstance(network, Plm) and batch_size >= FEWEST_ROWS_TO_GROUP * parts
        model = ByLength(network) if by_length else network
        prior = torch.zeros(1, 1)
        if shares is not None:
            # In a multi-label task every label is rare, and balancing it in full would flag it far too often.
            balance = config.train.balance / (2 if space.multi_label else 1)
            prior = balance * grouped(torch.from_numpy(shares)[None], space.multi_label)[0].log()
        schedule = Schedule(
            examples,
            model.collate,
            config.mixtext,
            mix_layers(network, config.mixtext.layers),
            batch_size,
            config.seed,
            prior,
            self.views,
            pool or Examples(),
            parts,
        )
        scheduled = (schedule.texts(step, Part(rank(), world_size())) for step in range(steps))
        network.remember(chain(self.validation.texts, chain.from_iterable(scheduled)))
        self.history = fit(
            objective(model, space),
            schedule,
            steps,
            settings,
            work=self.workspace.work / name,
            seed=config.seed,
            label=name,
            validate=self._validate if shares is not None and len(self.validation) else None,
            logs=self.workspace.logs,
        ).history

    def _validate(self) -> dict[str, float]:
        space, truth = self.space, self.validation.targets
        logits = self.logits(self.validation.texts)[:, : len(space.names)]
        predicted = log_probabilities(torch.from_numpy(logits), space.multi_label)
        loss = float(cross_entropy(predicted, grouped(torch.from_numpy(truth), space.multi_label)).mean())
        score = macro_f1(truth, space.decide(probabilities(logits, exclusive_outputs(space))))
        figures = {"validation_loss": loss, "validation_macro_f1": score}
        return figures | {"score": score} if len(truth) >= FEWEST_ROWS_TO_SELECT else figures
