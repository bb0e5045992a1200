"""How long a run will take, from its arithmetic and the machine's speed, and how it is cut to a budget."""

import math
import time
from typing import NamedTuple

import torch

from augment.mlm.settings import DEV_SHARE, SCRATCH
from classifier.kinds import KINDS
from classifier.linear.hashed import distinct_ngrams
from classifier.text.normalise import undisguise
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.lesson import trust
from kohate.pipeline.plan import Plan
from kohate_core.batching import sample_rows
from kohate_core.encoders.hub import locate
from kohate_core.encoders.loading import load_config
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.runtime.hardware import device, number_type
from kohate_core.runtime.ranks import world_size
from kohate_core.storage.bundle import bundled

# The share of the matrix-product rate that a large encoder reaches, and what int8 gains on that.
EFFICIENCY, INT8_GAIN = 0.55, 1.6
# Seconds for the work that is not large matrix products. They were timed on a machine where `_python_seconds`
# gave `REFERENCE_SECONDS`, and are scaled to this one.
REFERENCE_SECONDS = 0.0036
TOKEN_SECONDS = 1.2e-5
VIEW_SECONDS = 5e-4
VECTOR_SECONDS_PER_TEXT = 1.3e-3
TEXTCNN_SECONDS_PER_ROW = 3e-4
TEACHER_SECONDS_PER_TEXT = 6e-4
CLOSING_SECONDS = 15
# A view whose fills are all refused is masked and read again.
VIEW_PASSES = 1.4
# About how many texts the thresholds and the report score, sentences and disguises included.
CLOSING_TEXTS = 6000
# Each stage's share of `run.minutes`. Adapting the masked LM has not been seen to improve the classifier, so
# it gets little.
MLM_SHARE, CLASSIFIER_SHARE = 0.1, 0.4
FEWEST_STEPS = 10


class Machine(NamedTuple):
    matrix_rate: float
    """FLOP/s of a product the size of an encoder's."""
    slowness: float
    """How many times longer its Python takes than the reference machine's."""

    @classmethod
    def measured(cls) -> Machine:
        ranks = world_size() if device().type == "cuda" else 1
        return cls(matrix_rate(number_type("auto")) * ranks, _python_seconds() / REFERENCE_SECONDS)

    @classmethod
    def typical(cls) -> Machine:
        """One of this kind. A measured speed would give the same command other steps each time."""
        if device().type == "cuda":
            return cls(30e12 * world_size(), 1.0)
        each = 85e9 if number_type("auto") == torch.float32 else 400e9
        return cls(each * min(8, torch.get_num_threads() * world_size()), 1.0)


def matrix_rate(dtype: torch.dtype) -> float:
    rows = 16384 if device().type == "cuda" else 1024
    left, right = (torch.ones(size, 768, dtype=dtype, device=device()) for size in (rows, 3072))
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        torch.nn.functional.linear(left, right)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * rows * 768 * 3072 / min(seconds)


def _python_seconds() -> float:
    texts, seconds = bundled("sample/unlabeled.txt").read_text(encoding="utf-8").splitlines(), []
    for _ in range(5):
        started = time.perf_counter()
        distinct_ngrams(list(map(undisguise, texts)), 2**18)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


class Step(NamedTuple):
    description: str
    seconds: float


def _read_seconds(model: str, splits: Splits, config: Config, machine: Machine) -> float:
    """Of one forward pass over one comment. Training on it costs three times as much."""
    texts = splits.corpus.take(sample_rows(len(splits.corpus), 500, 0).tolist())
    if model == SCRATCH:
        tokens = sum(map(len, texts)) / len(texts) / 1.7
        layers, width = config.mlm.scratch.layers, config.mlm.scratch.width
    else:
        tokens = float(TextTokenizer.load(locate(model)).encode(texts).lengths.clip(max=200).mean())
        shape = load_config(locate(model))
        layers, width = shape.num_hidden_layers, shape.hidden_size
    # A layer has about 12 × width² weights, and each costs a multiplication and an addition.
    products = 24 * layers * width**2 / (machine.matrix_rate * EFFICIENCY)
    return (tokens + 2) * (products + TOKEN_SECONDS * machine.slowness * (device().type == "cpu"))


def _step_rows(splits: Splits, config: Config, plan: Plan) -> float:
    """The comments in one step of the classifier's training."""
    unlabeled = (
        config.mixtext.unlabeled_ratio * trust(len(splits.train)) * (1 + config.mixtext.views * plan.views)
    )
    return config.network.fit.batch_size * (1 + unlabeled * (plan.method == "mixtext"))


def _plm_step_seconds(splits: Splits, config: Config, plan: Plan, read: float) -> float:
    """Of a step of MixText, and of one in the round on labels alone that comes before it."""
    rows = _step_rows(splits, config, plan) + config.plm.fit.batch_size * (plan.method == "mixtext")
    return 3.3 * rows * (1 - config.plm.frozen_share) * read


def within_budget(splits: Splits, config: Config) -> Config:
    """`config`, with the encoders' training steps cut to their shares of `run.minutes`."""
    if config.run.minutes is None:
        return config
    plan, machine, step_seconds = Plan.of(splits, config), Machine.typical(), {}
    if plan.mlm:
        read = _read_seconds(config.mlm.model, splits, config, machine)
        step_seconds["mlm"] = 3 * config.mlm.fit.batch_size * read / MLM_SHARE
    if config.train.classifier == "plm":
        read = _read_seconds(config.plm.model, splits, config, machine)
        step_seconds["plm"] = _plm_step_seconds(splits, config, plan, read) / CLASSIFIER_SHARE
    for group, seconds in step_seconds.items():
        steps = max(FEWEST_STEPS, int(60 * config.run.minutes / seconds))
        config = config.updated(
            {f"{group}.fit.max_steps": min(steps, getattr(config, group).fit.max_steps or steps)}
        )
    return config


def estimate(splits: Splits, config: Config, plan: Plan) -> list[Step]:
    machine, corpus, labelled = Machine.measured(), splits.corpus, len(splits.train)
    pool, slowness, steps = len(splits.pool) * (plan.method == "mixtext"), machine.slowness, []
    read = _read_seconds(config.mlm.model, splits, config, machine) if plan.mlm or plan.views else 0.0
    if plan.mlm:
        dev_rows = min(math.ceil(DEV_SHARE * len(corpus)), config.mlm.dev_rows or len(corpus))
        fit, count = config.mlm.fit, config.mlm.fit.total_steps(max(1, len(corpus) - dev_rows))
        seconds = (3 * count * fit.batch_size + (fit.evaluations + 1) * dev_rows) * read
        steps.append(
            Step(f"masked LM: {config.mlm.model}, {count:,} steps on {len(corpus):,} comments", seconds)
        )
    if plan.views:
        count = (labelled + pool) * config.augment.views
        steps.append(
            Step(f"views: {count:,}", count * (VIEW_PASSES * read / INT8_GAIN + VIEW_SECONDS * slowness))
        )
    if plan.vectors:
        count = min(len(corpus), config.embed.max_texts)
        # A smaller corpus gets more passes.
        seconds = min(count, 80_000) * VECTOR_SECONDS_PER_TEXT * slowness
        steps.append(Step(f"vectors: {config.embed.method} on {count:,} comments", seconds))
    kind, closing = config.train.classifier, CLOSING_SECONDS * slowness
    seconds = (labelled + len(splits.pool) + 3 * len(splits.traffic)) * TEACHER_SECONDS_PER_TEXT * slowness
    if KINDS[kind].is_network:
        count = config.network.fit.total_steps(labelled)
        if kind == "plm":
            read = _read_seconds(config.plm.model, splits, config, machine)
            seconds += count * _plm_step_seconds(splits, config, plan, read) + 2 * (labelled + pool) * read
            closing += CLOSING_TEXTS * read / INT8_GAIN
        else:
            seconds += count * _step_rows(splits, config, plan) * TEXTCNN_SECONDS_PER_ROW * slowness
        name = config.plm.model if kind == "plm" else "TextCNN"
        steps.append(Step(f"classifier: {name}, {plan.method}, {count:,} steps", seconds))
    else:
        steps.append(Step(f"classifier: {kind}", seconds))
    return [*steps, Step("linear baseline and report", closing)]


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
