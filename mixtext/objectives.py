"""The three ways to train a classifier: supervised, TMix and MixText."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from kohate_core.fit.objective import Objective, Outcome
from kohate_core.labels import LabelSpace
from kohate_core.layered import Hidden, Inputs, LayeredModel, Stream
from mixtext.distributions import cross_entropy, entropy, grouped, log_probabilities, sharpen
from mixtext.settings import MixTextSettings
from mixtext.tmix import Mix


class Batch(NamedTuple):
    inputs: Inputs
    """The labelled rows, then the unlabeled ones, then those again for each view that helps to guess."""
    targets: Tensor
    """`[labelled rows, outputs]`, as in `Examples`."""
    prior: Tensor
    """`[groups, classes]`. Added to the labelled rows' logits, it spares the model learning the balance."""
    mix: Mix
    unlabeled: int = 0
    guesses: Tensor | None = None
    """The unlabeled rows' targets, if they were guessed before training."""


class Supervised(Objective):
    def __init__(self, model: LayeredModel, space: LabelSpace) -> None:
        super().__init__()
        self.model, self.space = model, space

    def parameter_rates(self) -> dict[str, float]:
        return {f"model.{prefix}": rate for prefix, rate in self.model.parameter_rates().items()}

    def labels(self, probabilities: Tensor) -> Tensor:
        return grouped(probabilities[:, : len(self.space.names)], self.space.multi_label)

    def predicted(self, logits: Tensor, prior: Tensor | float = 0.0) -> Tensor:
        predicted = log_probabilities(logits[:, : len(self.space.names)], self.space.multi_label)
        return (predicted + prior).log_softmax(-1)

    def side_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """For each row, the loss of the outputs after the labels'. Each is a yes or no of its own."""
        logits, targets = (each[:, len(self.space.names) :].float() for each in (logits, targets))
        losses = functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
        # Most side outputs are rare and so have small losses. Their mean would teach next to nothing.
        return (losses * ~targets.isnan()).sum(1) / max(1, targets.shape[1]) ** 0.5

    def loss(self, logits: Tensor, targets: Tensor, prior: Tensor) -> Tensor:
        """One value for each row."""
        return cross_entropy(self.predicted(logits, prior), self.labels(targets)) + self.side_loss(
            logits, targets
        )

    def forward(self, batch: Batch, progress: float) -> Outcome:
        return self.loss(self.model(batch.inputs), batch.targets, batch.prior).mean(), {}


class TMix(Supervised):
    def forward(self, batch: Batch, progress: float) -> Outcome:
        mix = batch.mix
        logits = self.model.run_from(mix.of_hidden(self.model.run_to(batch.inputs, mix.layer)), mix.layer)
        return self.loss(logits, mix.of(batch.targets), batch.prior).mean(), {}


class MixText(Supervised):
    def __init__(self, model: LayeredModel, space: LabelSpace, settings: MixTextSettings) -> None:
        super().__init__(model, space)
        self.settings = settings

    def forward(self, batch: Batch, progress: float) -> Outcome:
        settings, mix, labelled = self.settings, batch.mix, len(batch.targets)
        # The layers below the mix run once. Their output serves the guess and both sides of every pair.
        hidden = self.model.run_to(batch.inputs, mix.layer)
        # The pass with gradients comes first: autocast would reuse weights that were cast without them.
        logits = self.model.run_from(mix.of_hidden(hidden), mix.layer)

        guesses = self.guess(batch, hidden) if batch.guesses is None else batch.guesses
        guess, copies = self.labels(guesses), (len(logits) - labelled) // batch.unlabeled
        sharpened = sharpen(guess, settings.temperature)
        targets = mix.of(torch.cat([self.labels(batch.targets), *[sharpened] * copies]))
        # A mixed row gets the prior as far as it is a labelled row.
        is_labelled = (torch.arange(len(logits), device=logits.device) < labelled).float()
        predicted = self.predicted(logits, mix.of(is_labelled)[:, None, None] * batch.prior)

        sides = self.side_loss(logits, mix.of(torch.cat([batch.targets, *[guesses] * copies])))
        losses = cross_entropy(predicted, targets) + sides
        # The KL divergence is the cross-entropy minus the targets' own entropy.
        floor = entropy(targets[labelled:])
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
    def guess(self, batch: Batch, hidden: Hidden) -> Tensor:
        """The model's own mean answer for each unlabeled row and its views."""
        labelled, count = len(batch.targets), len(self.space.names)
        unlabeled = tuple(Stream(stream.states[labelled:], stream.mask[labelled:]) for stream in hidden)
        self.model.eval()
        logits = self.model.run_from(unlabeled, batch.mix.layer).float()
        self.model.train(self.training)
        answers = logits.sigmoid()
        if not self.space.multi_label:
            answers[:, :count] = logits[:, :count].softmax(1)
        each = answers.unflatten(0, (-1, batch.unlabeled))
        weights = each.new_tensor(self.settings.view_weights[: len(each)] or [1.0] * len(each))
        return (each * weights[:, None, None]).sum(0) / weights.sum()
