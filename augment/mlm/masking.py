"""Dynamic 80/10/10 masking, and the objective that learns from it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from augment.mlm.model import MaskedLm
from kohate_core.batching import Part, Ragged
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.fit.objective import Objective, Outcome
from kohate_core.layered import Inputs

RANDOM_CANDIDATES = 0.05


class MaskedBatch(NamedTuple):
    inputs: Inputs
    chosen: Tensor
    targets: Tensor
    divisor: float
    """The whole batch's targets per part, so that any split of a batch gives the same gradient."""
    candidates: Tensor | None = None
    """If set, only these tokens are scored, and `targets` are places among them."""
    log_chances: Tensor | None = None
    """How likely each candidate was to be drawn. Taking this from its logit undoes the sampling's bias."""


@dataclass(frozen=True)
class Masker:
    tokenizer: TextTokenizer
    rate: float
    replacements: np.ndarray
    """The ids that a random replacement is drawn from."""
    renumbered: Tensor

    def __call__(self, corpus: Ragged, rows: np.ndarray, seed: list[int], part: Part) -> MaskedBatch:
        random = np.random.default_rng(seed)
        original, lengths = corpus.padded(rows, self.tokenizer.pad), corpus.lengths[rows]
        inside = np.arange(original.shape[1]) < lengths[:, None]
        # Rounded at random to keep the rate, but never to zero: a batch needs something to predict.
        counts = np.maximum(1, (self.rate * lengths + random.random(len(rows))).astype(int))
        priority = random.random(original.shape) + (original == self.tokenizer.unknown) + 2 * ~inside
        chosen = priority.argsort(1).argsort(1) < counts[:, None]
        fate = random.random(original.shape)
        ids = np.where(chosen & (fate < 0.8), self.tokenizer.mask, original)
        ids = np.where(chosen & (fate >= 0.9), random.choice(self.replacements, original.shape), ids)

        own = part.of(np.arange(len(rows)))
        inputs = self.tokenizer.frame(ids[own], lengths[own])
        inputs["input_ids"] = self.renumbered[inputs["input_ids"]]
        targets = self.renumbered[torch.from_numpy(original[own][chosen[own]])]
        framed = torch.from_numpy(np.pad(chosen[own], ((0, 0), (1, 1))))
        return MaskedBatch(inputs, framed, targets, float(chosen.sum() / part.total))


def with_sampled_softmax(batch: MaskedBatch, frequencies: np.ndarray, seed: list[int]) -> MaskedBatch:
    """Score only the batch's own targets and a few random tokens (Jean et al., 2015).

    In a small model, scoring the whole vocabulary would be a third of the work.
    """
    drawn = np.random.default_rng(seed).random(len(frequencies)) < RANDOM_CANDIDATES
    drawn[batch.targets] = True
    chances = 1 - (1 - RANDOM_CANDIDATES) * np.exp(-len(batch.targets) * frequencies[drawn])
    return batch._replace(
        targets=torch.from_numpy(drawn.cumsum() - 1)[batch.targets],
        candidates=torch.from_numpy(drawn.nonzero()[0]),
        log_chances=torch.from_numpy(np.log(chances)).float(),
    )


class MaskedLmObjective(Objective):
    def __init__(self, model: MaskedLm, muon: bool = False) -> None:
        super().__init__()
        self.model, self.muon = model, muon

    def muon_matrices(self) -> list[nn.Parameter]:
        return [weight for weight in self.model.encoder.layers.parameters() if self.muon and weight.ndim == 2]

    def forward(self, batch: MaskedBatch, progress: float) -> Outcome:
        if batch.candidates is None:
            logits = self.model(batch.inputs, batch.chosen)
        else:
            decoder: Any
            transform, decoder = self.model.head
            states = transform(self.model.encoder.read(batch.inputs, batch.chosen))
            bias = decoder.bias[batch.candidates] - batch.log_chances
            logits = functional.linear(states, decoder.weight.index_select(0, batch.candidates), bias)
        return functional.cross_entropy(logits.float(), batch.targets, reduction="sum") / batch.divisor, {}
