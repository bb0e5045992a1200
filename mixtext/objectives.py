"""The three ways to train a classifier: supervised, TMix and MixText."""

from typing import NamedTuple

import torch
from torch import Tensor

from kohate_core.fit.objective import Objective, Outcome
from kohate_core.labels import LabelSpace
from kohate_core.layered import Hidden, Inputs, LayeredModel, Stream
from mixtext.distributions import cross_entropy, entropy, grouped, log_probabilities
from mixtext.guessing import align, confidence_weights, sharpen
from mixtext.settings import MixTextSettings
from mixtext.tmix import Mix


class Batch(NamedTuple):
    inputs: Inputs
    """The labelled rows, then the unlabeled ones, then those again for each view."""
    targets: Tensor
    weights: Tensor
    """`[groups, classes]`. They even out the classes of the labelled rows."""
    mix: Mix
    unlabeled: int = 0
    teacher: Tensor | None = None
    """The teacher's probabilities for the unlabeled rows."""


class Supervised(Objective):
    def __init__(self, model: LayeredModel, space: LabelSpace) -> None:
        super().__init__()
        self.model, self.space = model, space

    def parameter_rates(self) -> dict[str, float]:
        return {f"model.{prefix}": rate for prefix, rate in self.model.parameter_rates().items()}

    def predicted(self, hidden: Hidden, layer: int) -> Tensor:
        return log_probabilities(self.model.run_from(hidden, layer), self.space.multi_label)

    def weighted_targets(self, batch: Batch) -> Tensor:
        return grouped(batch.targets, self.space.multi_label) * batch.weights

    def forward(self, batch: Batch, progress: float) -> Outcome:
        predicted = log_probabilities(self.model(batch.inputs), self.space.multi_label)
        return cross_entropy(predicted, self.weighted_targets(batch)).mean(), {}


class TMix(Supervised):
    def forward(self, batch: Batch, progress: float) -> Outcome:
        mix = batch.mix
        predicted = self.predicted(mix.of_hidden(self.model.run_to(batch.inputs, mix.layer)), mix.layer)
        return cross_entropy(predicted, mix.of(self.weighted_targets(batch))).mean(), {}


class MixText(Supervised):
    def __init__(
        self, model: LayeredModel, space: LabelSpace, settings: MixTextSettings, balance: Tensor
    ) -> None:
        """`balance` is the share of each label that guesses are aligned to where there is no teacher."""
        super().__init__(model, space)
        self.settings = settings
        self.balance: Tensor
        self.register_buffer("balance", grouped(balance[None], space.multi_label)[0])

    def forward(self, batch: Batch, progress: float) -> Outcome:
        settings, mix, labelled = self.settings, batch.mix, len(batch.targets)
        # The lower half runs once, for the guess and for both sides of every pair.
        hidden = self.model.run_to(batch.inputs, mix.layer)
        # The pass with gradients comes first: autocast would reuse weights that were cast without them.
        predicted = self.predicted(mix.of_hidden(hidden), mix.layer)

        guess = self.guess(batch, hidden, progress)
        sharpened = sharpen(guess, settings.temperature)
        weighted = sharpened * confidence_weights(guess, settings.confidence)[:, None, None]
        copies = (len(predicted) - labelled) // batch.unlabeled
        targets = mix.of(torch.cat([self.weighted_targets(batch), *[weighted] * copies]))

        losses = cross_entropy(predicted, targets)
        mass = targets[labelled:].sum(-1, keepdim=True).clamp_min(1e-12)
        floor = cross_entropy((targets[labelled:] / mass).clamp_min(1e-30).log(), targets[labelled:])
        supervised, divergence = losses[:labelled].mean(), (losses[labelled:] - floor).mean()
        uncertainty = cross_entropy(predicted[labelled:], predicted[labelled:].exp())
        uncertainty = (uncertainty - settings.entropy_margin).clamp_min(0).mean()
        ramp = min(1.0, progress / settings.ramp) if settings.ramp else 1.0
        loss = (
            supervised + ramp * settings.unlabeled_weight * divergence + settings.entropy_weight * uncertainty
        )

        chosen = (guess == guess.amax(-1, keepdim=True)).float().mean(0)
        shares = chosen[:, 0] if self.space.multi_label else chosen[0]
        return loss, {
            "labelled_loss": supervised,
            "unlabeled_loss": divergence,
            "guess_entropy": entropy(guess).mean(),
            **{f"guessed/{name}": share for name, share in zip(self.space.names, shares, strict=True)},
        }

    @torch.no_grad()
    def guess(self, batch: Batch, hidden: Hidden, progress: float) -> Tensor:
        settings, labelled = self.settings, len(batch.targets)
        teacher = None if batch.teacher is None else grouped(batch.teacher, self.space.multi_label)
        if teacher is not None and settings.teacher_share == 1:
            return teacher
        unlabeled = tuple(Stream(stream.states[labelled:], stream.mask[labelled:]) for stream in hidden)
        self.model.eval()
        each = self.predicted(unlabeled, batch.mix.layer).exp().unflatten(0, (-1, batch.unlabeled))
        self.model.train(self.training)
        weights = each.new_tensor(settings.view_weights[: len(each)] or [1.0] * len(each))
        own = (each * weights[:, None, None, None]).sum(0) / weights.sum()
        # The teacher's balance follows the pool's, which may be far from that of the labelled rows.
        if settings.align:
            own = align(own, self.balance.float() if teacher is None else teacher.mean(0))
        return own if teacher is None else teacher.lerp(own, progress * (1 - settings.teacher_share))
