"""The plan of a run, with a time estimate from its arithmetic and this machine's measured speed."""

import time
from typing import NamedTuple

import torch

from augment.mlm.settings import SCRATCH
from classifier.kinds import KINDS
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.materials import trust
from kohate.pipeline.plan import Plan
from kohate_core.encoders.hub import locate
from kohate_core.encoders.loading import load_config
from kohate_core.runtime.hardware import device, uses_bf16
from kohate_core.runtime.ranks import world_size

CHARACTERS_PER_TOKEN = 1.7
# The share of the matrix-product rate that whole stages reach, as seen on two CPU cores.
EFFICIENCY = 0.55
SMALL_MODEL_EFFICIENCY = 0.2
VIEW_PASSES = 1.4
VECTOR_SECONDS_PER_TEXT = 1.2e-3
TEXTCNN_SECONDS_PER_ROW = 5e-4
TEACHER_SECONDS_PER_TEXT = 2.5e-4


class Step(NamedTuple):
    description: str
    seconds: float


def matrix_rate(bf16: bool) -> float:
    """FLOP/s of a product the size of an encoder's."""
    rows = 16384 if device().type == "cuda" else 1024
    dtype = torch.bfloat16 if bf16 else torch.float32
    left, right = (torch.ones(size, 768, dtype=dtype, device=device()) for size in (rows, 3072))
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        torch.nn.functional.linear(left, right)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * rows * 768 * 3072 / min(seconds)


def _seconds_per_token(model: str, config: Config, rate: float) -> float:
    """Of one forward pass. Training costs three times as much."""
    if model == SCRATCH:
        return 24 * config.mlm.scratch.layers * config.mlm.scratch.width**2 / (rate * SMALL_MODEL_EFFICIENCY)
    shape = load_config(locate(model))
    weights = (
        shape.num_hidden_layers * shape.hidden_size * (4 * shape.hidden_size + 2 * shape.intermediate_size)
    )
    return 2 * weights / (rate * EFFICIENCY)


def estimate(splits: Splits, config: Config, plan: Plan) -> list[Step]:
    corpus, labelled = splits.corpus, len(splits.train)
    pool = len(splits.pool) * (plan.method == "mixtext")
    rate = matrix_rate(uses_bf16(config.mlm.fit.precision)) * (world_size() if device().type == "cuda" else 1)
    tokens = float(corpus.lengths().mean()) / CHARACTERS_PER_TOKEN + 2
    steps = []
    if plan.mlm:
        count = config.mlm.fit.total_steps(len(corpus))
        reads = 3.0 * count * config.mlm.fit.batch_size
        reads += config.mlm.fit.evaluations * min(
            config.mlm.dev_share * len(corpus), config.mlm.dev_rows or len(corpus)
        )
        seconds = reads * tokens * _seconds_per_token(config.mlm.model, config, rate)
        steps.append(
            Step(f"masked LM: {config.mlm.model}, {count:,} steps on {len(corpus):,} comments", seconds)
        )
    if plan.views:
        count = (labelled + pool) * config.augment.views
        seconds = count * VIEW_PASSES * tokens * _seconds_per_token(config.mlm.model, config, rate)
        steps.append(Step(f"views: {count:,}", seconds))
    if plan.vectors:
        count = min(len(corpus), config.embed.max_texts)
        steps.append(
            Step(
                f"vectors: {config.embed.method} on {count:,} comments",
                min(count, 80_000) * VECTOR_SECONDS_PER_TEXT,
            )
        )
    kind = config.train.classifier
    if KINDS[kind].is_network:
        fit = config.network.fit
        count = fit.total_steps(labelled)
        ratio = config.mixtext.unlabeled_ratio * trust(labelled)
        rows = count * fit.batch_size * (1 + bool(pool) * ratio * (1 + config.mixtext.views))
        seconds = rows * TEXTCNN_SECONDS_PER_ROW
        if kind == "plm":
            reads = 3.3 * rows * (1 - config.plm.frozen_share) + 2 * (labelled + pool)
            seconds = reads * tokens * _seconds_per_token(config.plm.model, config, rate)
        seconds += bool(pool) * len(splits.pool) * TEACHER_SECONDS_PER_TEXT
        name = config.plm.model if kind == "plm" else "TextCNN"
        steps.append(Step(f"classifier: {name}, {plan.method}, {count:,} steps", seconds))
    return [*steps, Step("linear baseline and report", 45 if kind == "plm" else 10)]


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds / 5)) * 5} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def describe_plan(steps: list[Step]) -> str:
    lines = [
        f"  {number}. {step.description} (about {duration(step.seconds)})"
        for number, step in enumerate(steps, 1)
    ]
    total = duration(sum(step.seconds for step in steps))
    return "\n".join(
        [f"Plan, on {device().type}:", *lines, f"Estimated time: about {total}, less any finished stages."]
    )
