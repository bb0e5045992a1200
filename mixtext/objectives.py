"""The three ways to train a classifier: supervised, TMix and MixText."""

from typing import NamedTuple

import torch
from torch import Tensor

from kohate_core.fit.objective import Objective, Outcome
from kohate_core.labels import LabelSpace
from kohate_core.layered import Hidden, Inputs, LayeredModel, Stream
from mixtext.distributions import cross_entropy, entropy, grouped, log_probabilities
from mixtext.guessing import align, sharpen
from mixtext.settings import MixTextSettings
from mixtext.tmix import Mix


class Batch(NamedTuple):
    inputs: Inputs
    """The labelled rows, then the unlabeled ones, then those again for each view."""
    targets: Tensor
    prior: Tensor
    """`[groups, classes]`. Added to the labelled rows' logits, it spares the model learning the balance."""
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

    def targets(self, batch: Batch) -> Tensor:
        return grouped(batch.targets, self.space.multi_label)

    def forward(self, batch: Batch, progress: float) -> Outcome:
        predicted = log_probabilities(self.model(batch.inputs), self.space.multi_label)
        return cross_entropy((predicted + batch.prior).log_softmax(-1), self.targets(batch)).mean(), {}


class TMix(Supervised):
    def mixed(self, batch: Batch, hidden: Hidden) -> Tensor:
        """Log-probabilities of the mixed rows, with the prior as far as each is a labelled row."""
        mix = batch.mix
        predicted = self.predicted(mix.of_hidden(hidden), mix.layer)
        is_labelled = (torch.arange(len(predicted), device=predicted.device) < len(batch.targets)).float()
        return (predicted + mix.of(is_labelled)[:, None, None] * batch.prior).log_softmax(-1)

    def forward(self, batch: Batch, progress: float) -> Outcome:
        predicted = self.mixed(batch, self.model.run_to(batch.inputs, batch.mix.layer))
        return cross_entropy(predicted, batch.mix.of(self.targets(batch))).mean(), {}


class MixText(TMix):
    def __init__(
        self, model: LayeredModel, space: LabelSpace, settings: MixTextSettings, trust: float = 1.0
    ) -> None:
        """`trust` scales the teacher's share of the guesses, and the weight of the unlabeled rows."""
        super().__init__(model, space)
        self.settings, self.trust = settings, trust

    def forward(self, batch: Batch, progress: float) -> Outcome:
        settings, mix, labelled = self.settings, batch.mix, len(batch.targets)
        # The layers below the mix run once. Their output serves the guess and both sides of every pair.
        hidden = self.model.run_to(batch.inputs, mix.layer)
        # The pass with gradients comes first: autocast would reuse weights that were cast without them.
        predicted = self.mixed(batch, hidden)

        guess = self.guess(batch, hidden, progress)
        sharpened = sharpen(guess, settings.temperature)
        copies = (len(predicted) - labelled) // batch.unlabeled
        targets = mix.of(torch.cat([self.targets(batch), *[sharpened] * copies]))

        losses = cross_entropy(predicted, targets)
        # The KL divergence is the cross-entropy minus the targets' own entropy.
        floor = entropy(targets[labelled:])
        supervised, divergence = losses[:labelled].mean(), (losses[labelled:] - floor).mean()
        uncertainty = cross_entropy(predicted[labelled:], predicted[labelled:].exp())
        uncertainty = (uncertainty - settings.entropy_margin).clamp_min(0).mean()
        ramp = min(1.0, progress / settings.ramp) if settings.ramp else 1.0
        loss = (
            supervised
            + ramp * self.trust * settings.unlabeled_weight * divergence
            + settings.entropy_weight * uncertainty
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
        share = self.trust * (1 - progress * (1 - settings.teacher_share)) if settings.teacher_share else 0.0
        if teacher is not None and share == 1:
            return teacher
        unlabeled = tuple(Stream(stream.states[labelled:], stream.mask[labelled:]) for stream in hidden)
        self.model.eval()
        each = self.predicted(unlabeled, batch.mix.layer).exp().unflatten(0, (-1, batch.unlabeled))
        self.model.train(self.training)
        weights = each.new_tensor(settings.view_weights[: len(each)] or [1.0] * len(each))
        own = (each * weights[:, None, None, None]).sum(0) / weights.sum()
        if teacher is None:
            return own
        # The teacher's balance follows the pool's, which may be far from that of the labelled rows.
        return align(own, teacher.mean(0)).lerp(teacher, share)
