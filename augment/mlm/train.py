"""Fine-tune a masked LM on raw comments, and save it as a plain transformers checkpoint."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from augment.mlm.masking import MaskedBatch, MaskedLmObjective, Masker, with_sampled_softmax
from augment.mlm.model import MaskedLm, only_rows, prepare_new_head
from augment.mlm.scratch import learn_tokenizer, new_masked_lm
from augment.mlm.settings import DEV_SHARE, SCRATCH, MlmSettings
from kohate_core.batching import Part, Ragged, Sampler, batches_by_length, sample_rows
from kohate_core.encoders.encoder import LayeredEncoder
from kohate_core.encoders.hub import locate
from kohate_core.encoders.loading import is_small, load_masked_lm, quiet_transformers
from kohate_core.encoders.token_ids import token_limit
from kohate_core.encoders.tokens import TextTokenizer, check_tokenizer
from kohate_core.errors import KohateError
from kohate_core.fit.loop import fit
from kohate_core.fit.settings import FitSettings, LoopSettings
from kohate_core.runtime.hardware import autocast, device, to_device
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import map_across_ranks, on_first_rank
from kohate_core.storage.stage import Workspace

# A prepared head trains alone for this share of the steps.
HEAD_SHARE, MOST_HEAD_STEPS = 0.1, 1000
HEAD_LEARNING_RATE = 2e-3
LARGE_MODEL_RATE, SMALL_MODEL_RATE = 1e-4, 2e-3
# A small model scores a sample of its vocabulary, but for this share of the steps at the end.
FULL_SOFTMAX_SHARE = 0.03
DEV_BATCH_TOKENS = 4096


def train_masked_lm(
    texts: Sequence[str], space: Workspace, settings: MlmSettings, loop: LoopSettings, seed: int
) -> dict[str, Any]:
    """`texts` must be free of duplicates, or the dev split would leak. Returns the dev figures."""
    torch.manual_seed(seed)
    if settings.model == SCRATCH:
        tokenizer = learn_tokenizer(texts, settings.scratch.vocabulary)
        pretrained, has_head = new_masked_lm(tokenizer, settings.scratch), False
    else:
        folder = locate(settings.model)
        check_tokenizer(folder, texts)
        tokenizer = TextTokenizer.load(folder)
        pretrained, has_head = load_masked_lm(folder)
    small = is_small(pretrained.config)
    training = loop.of(settings.fit, rate=SMALL_MODEL_RATE if small else LARGE_MODEL_RATE)
    limit = min(settings.max_tokens - 2, token_limit(pretrained.config))
    train, dev, steps = _split(texts, tokenizer, settings, limit, seed)
    counts = np.bincount(train.values, minlength=pretrained.config.vocab_size)
    head_steps = 0
    if not has_head and settings.new_head == "prepared":
        prepare_new_head(pretrained, counts)
        if settings.model != SCRATCH:
            head_steps = min(MOST_HEAD_STEPS, int(HEAD_SHARE * steps))

    rows = np.unique(np.concatenate([counts.nonzero()[0], dev.values, tokenizer.special.nonzero()[0]]))
    # Training only the tokens in use would leave a new head with random scores for the rest, unless its bias
    # already rules them out.
    may_trim = has_head or settings.new_head == "prepared"
    if not may_trim or len(rows) > len(counts) / 2:
        rows = np.arange(len(counts))
    ordinary = np.intersect1d(rows, (~tokenizer.special).nonzero()[0])
    if not len(ordinary):
        raise KohateError(f"The tokenizer of {settings.model} knows none of this text's tokens.")
    with only_rows(pretrained, rows) as renumbered:
        masker = Masker(tokenizer, settings.mask_rate, ordinary, renumbered)
        objective = MaskedLmObjective(MaskedLm(pretrained).to(device()), muon=small)
        frequencies = counts[rows] / counts.sum()
        # Rows of like length save padding. Where there is none, they only make some batches very large.
        is_padded = not isinstance(objective.model.encoder, LayeredEncoder)
        sampler = Sampler(len(train), settings.fit.batch_size, seed, train.lengths if is_padded else None)
        dev_batches = [
            masker(dev, batch, [seed, 1, number], Part())
            for number, batch in enumerate(batches_by_length(dev.lengths + 2, DEV_BATCH_TOKENS))
        ]

        def validate() -> dict[str, float]:
            return dev_figures(objective.model, dev_batches, training)

        def phase(name: str, first: int, count: int, fit_settings: FitSettings) -> list[dict[str, float]]:
            def batches(step: int, part: Part) -> MaskedBatch:
                batch = masker(train, sampler[first + step], [seed, 0, first + step], part)
                if small and step < (1 - FULL_SOFTMAX_SHARE) * count:
                    return with_sampled_softmax(batch, frequencies, [seed, 2, step])
                return batch

            state = fit(
                objective,
                batches,
                count,
                fit_settings,
                work=space.work / name,
                seed=seed,
                label=f"masked LM {name}",
                validate=validate,
                logs=space.logs,
            )
            return [entry | {"step": first + entry["step"]} for entry in state.history]

        history: list[dict[str, float]] = [{"step": 0, **_public(validate())}]
        log.info("Before training: %s.", describe(history[0]))
        if head_steps:
            objective.model.encoder.requires_grad_(False)
            alone = training.model_copy(update={"learning_rate": HEAD_LEARNING_RATE, "evaluations": 1})
            history += phase("head", 0, head_steps, alone)
            objective.model.encoder.requires_grad_(True)
        history += phase("training", head_steps, steps - head_steps, training)

    def save() -> None:
        with quiet_transformers():
            pretrained.save_pretrained(space.draft)
            tokenizer.pretrained.save_pretrained(space.draft)

    on_first_rank(save)
    targets = torch.cat([batch.targets for batch in dev_batches])
    best = min(history[1:], key=lambda entry: entry["validation_loss"])
    return {
        "loss": best["validation_loss"],
        "perplexity": best["perplexity"],
        "masked_accuracy": best["masked_accuracy"],
        "commonest_token_share": float(targets.bincount().max() / len(targets)),
        "train_rows": len(train),
        "dev_rows": len(dev),
        "steps": history[-1]["step"],
        "history": history,
    }


def describe(figures: dict[str, Any]) -> str:
    return f"perplexity {figures['perplexity']:.1f}, masked accuracy {figures['masked_accuracy']:.1%}"


def _public(figures: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if name != "score"}


def _split(
    texts: Sequence[str], tokenizer: TextTokenizer, settings: MlmSettings, limit: int, seed: int
) -> tuple[Ragged, Ragged, int]:
    """Tokenised training and dev rows, and the number of steps. Only text that will be read is tokenised."""
    held = min(math.ceil(DEV_SHARE * len(texts)), settings.dev_rows or len(texts), len(texts) - 1)
    steps = settings.fit.total_steps(len(texts) - held)
    if settings.token_budget:
        lengths = tokenizer.encode_rows(texts, sample_rows(len(texts), 1000, 0)).lengths.clip(1, limit)
        steps = min(steps, math.ceil(settings.token_budget / lengths.mean() / settings.fit.batch_size))
    used = np.random.default_rng(seed).permutation(
        sample_rows(len(texts), held + steps * settings.fit.batch_size, seed)
    )
    dev, train = (
        tokenizer.encode_rows(texts, np.sort(rows)).split_long(limit) for rows in np.split(used, [held])
    )
    if not len(train):
        raise KohateError("The corpus has no text to train on.")
    if not len(dev):
        log.warning("The corpus is too small for a dev split, so the figures are those of the training text.")
    return train, dev if len(dev) else train, steps


@torch.no_grad()
def dev_figures(model: MaskedLm, batches: list[MaskedBatch], settings: FitSettings) -> dict[str, float]:
    def totals(batch: MaskedBatch) -> tuple[float, int, int, int]:
        batch = to_device(batch, device())
        with autocast(settings.precision):
            logits = model(batch.inputs, batch.chosen).float()
        loss = functional.cross_entropy(logits, batch.targets, reduction="sum")
        # A token that was left in place is easy to copy, and says nothing of the fills.
        hidden = batch.inputs["input_ids"][batch.chosen] != batch.targets
        right = (logits.argmax(1) == batch.targets) & hidden
        return float(loss), len(logits), int(right.sum()), int(hidden.sum())

    model.eval()
    loss, count, right, hidden = np.sum(map_across_ranks(totals, batches), axis=0).tolist()
    return {
        "validation_loss": loss / count,
        "perplexity": math.exp(min(loss / count, 50)),
        "masked_accuracy": right / max(hidden, 1),
        "score": -loss / count,
    }
