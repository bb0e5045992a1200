"""Fit the filter's two halves, the encoder and the n-gram path, to outputs that some rows lack."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import optimize, sparse, special
from torch import Tensor, nn
from torch.nn import functional

from classifier.linear.regression import Regression
from classifier.networks.plm.network import Plm
from classifier.networks.plm.settings import PlmSettings
from kohate_core.batching import Part, Sampler
from kohate_core.fit.loop import fit
from kohate_core.fit.objective import Objective, Outcome
from kohate_core.fit.settings import FitSettings
from kohate_core.layered import Inputs
from scripts.starter.lessons import OUTPUTS, Lessons

SIDE_WEIGHT = 0.3
MASKED_SHARE = 0.08
MOST_TOKENS = 96
NGRAM_STRENGTH = 4.0


def fit_ngrams(ngrams: sparse.csr_array, targets: np.ndarray) -> Regression:
    """A logistic regression for each output, on the rows that have it. Targets may be soft."""
    weight = np.zeros((ngrams.shape[1], targets.shape[1]), dtype=np.float32)
    bias = np.zeros(targets.shape[1], dtype=np.float32)
    for output, column in enumerate(targets.T):
        known = np.flatnonzero(~np.isnan(column))
        weight[:, output], bias[output] = _fit_output(ngrams[known], column[known])
    return Regression(weight, bias)


def _fit_output(rows: sparse.csr_array, truth: np.ndarray) -> tuple[np.ndarray, float]:
    # N-grams that lean to one side are penalised less (Wang and Manning, 2012).
    seen = rows.sign()
    bad, clean = 1 + seen.T @ truth, 1 + seen.T @ (1 - truth)
    scale = (0.3 + np.abs(np.log(bad / bad.sum() * clean.sum() / clean))).astype(np.float32)

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        weight = values[:-1].astype(np.float32)
        logits = rows @ (weight * scale) + np.float32(values[-1] / 10)
        errors = special.expit(logits) - truth
        loss = (np.logaddexp(0, logits) - truth * logits).sum() + weight @ weight / (2 * NGRAM_STRENGTH)
        return float(loss), np.r_[rows.T @ errors * scale + weight / NGRAM_STRENGTH, errors.sum() / 10]

    options = {"maxiter": 40, "maxcor": 5}
    best = optimize.minimize(cost, np.zeros(len(scale) + 1), jac=True, method="L-BFGS-B", options=options).x
    return best[:-1] * scale, best[-1] / 10


class Batch(NamedTuple):
    inputs: Inputs
    targets: Tensor
    offsets: Tensor
    """The n-gram path's logits, which the encoder's are added to."""


class ManyOutputs(Objective):
    def __init__(self, network: Plm) -> None:
        super().__init__()
        self.network = network

    def muon_matrices(self) -> list[nn.Parameter]:
        return [weight for weight in self.network.encoder.layers.parameters() if weight.ndim == 2]

    def parameter_rates(self) -> dict[str, float]:
        return {"network.encoder.model.embeddings": 2.0}

    def forward(self, batch: Batch, progress: float) -> Outcome:
        known = ~batch.targets.isnan()
        logits = self.network(batch.inputs) + batch.offsets
        losses = functional.binary_cross_entropy_with_logits(
            logits, batch.targets.nan_to_num(), reduction="none"
        )
        losses = losses * known
        # A row's side outputs share one weight, however many of them it has.
        sides = losses[:, 1:].sum(1) / known[:, 1:].sum(1).clamp_min(1) ** 0.5
        return (losses[:, 0] + SIDE_WEIGHT * sides).mean(), {"bad_loss": losses[:, 0].mean()}


def new_network(masked_lm: Path) -> Plm:
    torch.manual_seed(0)
    return Plm.from_pretrained(masked_lm, len(OUTPUTS), PlmSettings(head="max", train_embeddings=True))


def fit_encoder(
    network: Plm,
    lessons: Lessons,
    offsets: np.ndarray,
    settings: FitSettings,
    work: Path,
    validate: Callable[[], dict[str, float]] | None = None,
) -> Any:
    tokenizer = network.tokenizer
    ids = tokenizer.encode_rows(lessons.texts, np.arange(len(lessons.texts)))
    sampler = Sampler(len(ids), settings.batch_size, 0, ids.lengths)

    def batches(step: int, part: Part) -> Batch:
        rows = part.of(sampler[step])
        padded = ids.padded(rows, tokenizer.pad)[:, :MOST_TOKENS]
        # Hidden tokens make it use every clue. Rows too short to spare one are left whole.
        share = MASKED_SHARE * (ids.lengths[rows, None] > 6)
        padded[np.random.default_rng([0, step]).random(padded.shape) < share] = tokenizer.mask
        inputs = tokenizer.frame(padded, np.minimum(ids.lengths[rows], MOST_TOKENS))
        return Batch(inputs, torch.from_numpy(lessons.targets[rows]), torch.from_numpy(offsets[rows]))

    steps = settings.total_steps(len(ids))
    return fit(
        ManyOutputs(network), batches, steps, settings, work=work, seed=0, label=work.name, validate=validate
    )
