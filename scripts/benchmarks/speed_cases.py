"""Each side of each row of speed.py. Loading a model is not timed."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import kohate
from augment.settings import AugmentSettings
from kohate.data.tasks import load_task
from kohate_core.corpus import clean_texts

MLM_BATCH, MLM_STEPS = 64, 8
MIX_BATCH, MIX_STEPS, MIX_LAYER = 8, 6, 9
ROWS = 1000
COMPILED = bool(os.environ.get("COMPILE_BASELINE"))


class Timing(NamedTuple):
    comments: int
    seconds: float
    operations: float = 0.0
    """Those of the encoder's linear layers, counted as they ran."""


def comments(count: int) -> list[str]:
    return clean_texts([load_task("beep").unlabeled[-1].texts[: 2 * count]])[0][:count]


@contextmanager
def counting() -> Iterator[list[float]]:
    """Adds up the arithmetic of every linear layer, with its backward pass where there will be one."""
    import torch

    total = [0.0]

    def count(module: Any, inputs: Any, output: Any) -> None:
        if hasattr(module, "in_features"):
            total[0] += 2 * output.numel() * module.in_features * (3 if output.requires_grad else 1)

    with torch.nn.modules.module.register_module_forward_hook(count):
        yield total


def timed(work: Callable[[list[str]], Any], texts: list[str]) -> Timing:
    work(texts[:100])
    started = time.perf_counter()
    work(texts)
    return Timing(len(texts), time.perf_counter() - started)


def timed_steps(train: Callable[[], Any], rows: int, steps: int) -> Timing:
    """The last `steps` of a kohate training run, from one step's end to the last one's."""
    from kohate_core.fit.engine import Engine

    marks, step = [], Engine.step

    def marked(*arguments: Any) -> Any:
        figures = step(*arguments)
        figures["loss"].item()
        marks.append((time.perf_counter(), operations[0]))
        return figures

    with counting() as operations, patch.object(Engine, "step", marked):
        train()
    return Timing(rows, *np.subtract(marks[-1], marks[-1 - steps]))


def mlm_kohate(model: str, scratch: Path) -> Timing:
    """The first epoch warms up, and the second is timed. One more comment is the dev split."""
    texts = comments(MLM_BATCH * MLM_STEPS + 1)
    fit = {"batch_size": MLM_BATCH, "max_steps": 2 * MLM_STEPS, "evaluations": 1}
    settings = {"mlm": {"dev_rows": 1, "new_head": "random", "fit": fit}, "fit.save_seconds": 1e6}
    return timed_steps(
        lambda: kohate.mlm([texts], scratch, model=model, settings=settings), len(texts) - 1, MLM_STEPS
    )


def mlm_baseline(model: str, scratch: Path) -> Timing:
    """`Trainer` with bf16 and fused AdamW, on batches sorted by length: the best that grouping can do."""
    import torch
    import transformers

    from kohate_core.runtime.hardware import number_type

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    rows = sorted(
        tokenizer(comments(MLM_BATCH * MLM_STEPS), truncation=True, max_length=100)["input_ids"], key=len
    )
    warm_up = rows[-MLM_BATCH:] + rows[:MLM_BATCH]
    marks = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *arguments: Any, **options: Any) -> None:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            marks.append(time.perf_counter())

    network = transformers.AutoModelForMaskedLM.from_pretrained(model)
    for layer in network.base_model.encoder.layer if COMPILED else ():
        layer.compile(dynamic=True)
    transformers.Trainer(
        network,
        transformers.TrainingArguments(
            scratch,
            per_device_train_batch_size=MLM_BATCH,
            num_train_epochs=1,
            bf16=number_type("auto") == torch.bfloat16,
            use_cpu=not torch.cuda.is_available(),
            optim="adamw_torch_fused",
            train_sampling_strategy="sequential",
            save_strategy="no",
            disable_tqdm=True,
        ),
        transformers.DataCollatorForLanguageModeling(tokenizer),
        [{"input_ids": ids} for ids in warm_up + rows],
        callbacks=[Clock()],
    ).train()
    return Timing(len(rows), marks[-1] - marks[-1 - MLM_STEPS])


def augment_kohate(model: str, scratch: Path) -> Timing:
    """One view with every default filter and label safety. Random weights offer nothing above the floors."""
    others = [name for name in AugmentSettings().filters if name not in ("improbable", "fragment")]
    floors = {"filters": others} if Path(model).exists() else {}
    augmenter = kohate.Augmenter.from_pretrained(model, views=1, labelled=load_task("beep").train, **floors)
    return timed(augmenter, comments(ROWS))


def _for_inference(auto_class: Any, model: str) -> Any:

    from kohate_core.runtime.hardware import device, number_type

    network = auto_class.from_pretrained(model, dtype=number_type("auto"))
    for layer in network.base_model.encoder.layer if COMPILED else ():
        layer.compile(dynamic=True)
    return network.to(device()).eval()


def augment_baseline(model: str, scratch: Path) -> Timing:
    """A bare loop in bf16 over sorted batches: mask, take the best token, decode. It filters nothing."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = _for_inference(transformers.AutoModelForMaskedLM, model)

    @torch.inference_mode()
    def fill(texts: list[str]) -> None:
        rows = sorted(tokenizer(texts, truncation=True, max_length=512)["input_ids"], key=len)
        for start in range(0, len(rows), 32):
            batch = tokenizer.pad({"input_ids": rows[start : start + 32]}, return_tensors="pt").to(
                network.device
            )
            ids = batch["input_ids"]
            masked = (torch.rand_like(ids, dtype=torch.float) < 0.1) & batch["attention_mask"].bool()
            ids[masked] = tokenizer.mask_token_id
            ids[masked] = network(**batch).logits[masked].argmax(-1)
            tokenizer.batch_decode(ids, skip_special_tokens=True)

    return timed(fill, comments(ROWS))


def mixtext_kohate(model: str, scratch: Path) -> Timing:
    """The published step, with no layer frozen: 8 labelled rows, and 16 unlabeled with two views each."""
    import pyarrow as pa

    texts = comments(3 * MIX_BATCH * MIX_STEPS)
    labelled, pool = texts[: len(texts) // 3], texts[len(texts) // 3 :]
    train = pa.table({"text": labelled, "label": ["bad", "clean"] * (len(labelled) // 2)})
    views = pa.table({"text": [f"{text} " for text in pool], "source": pool})
    fit = {"batch_size": MIX_BATCH, "max_steps": MIX_STEPS + 1, "evaluations": 1}
    settings = {"plm.fit": fit, "mixtext.layers": [MIX_LAYER], "train.validation_share": 0}

    def run() -> None:
        kohate.train(
            train, scratch, unlabeled=[pool], views=views, model=model, recipe="reference", settings=settings
        )

    return timed_steps(run, 7 * MIX_BATCH * MIX_STEPS, MIX_STEPS)


def mixtext_baseline(model: str, scratch: Path) -> Timing:
    """As the paper's code does it: a pass to guess, then both halves of each pair run separately."""
    import torch
    import transformers

    from kohate_core.runtime.hardware import autocast, device

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    encoder = transformers.AutoModel.from_pretrained(model).to(device()).train()
    head = torch.nn.Linear(encoder.config.hidden_size, 2).to(device())
    weights = [*encoder.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(weights, 1e-5, fused=True)

    def layers(states: Any, mask: Any, start: int, stop: int | None) -> Any:
        for layer in encoder.encoder.layer[start:stop]:
            states = layer(states, mask[:, None, None, :])
        return states

    def step(labelled: list[str], unlabeled: list[str]) -> None:
        batch = tokenizer(labelled + unlabeled * 3, padding=True, return_tensors="pt").to(device())
        ids, mask = batch["input_ids"], batch["attention_mask"].bool()
        partners = torch.randperm(len(ids))
        with autocast("auto"), torch.no_grad():
            guesses = head(encoder(ids[MIX_BATCH:], mask[MIX_BATCH:]).last_hidden_state.mean(1)).softmax(1)
        targets = torch.cat([torch.eye(2).to(device()).repeat(MIX_BATCH // 2, 1), guesses.float()])
        with autocast("auto"):
            own, other = (
                layers(encoder.embeddings(ids[r]), mask[r], 0, MIX_LAYER) for r in (slice(None), partners)
            )
            logits = head(layers(0.6 * own + 0.4 * other, mask | mask[partners], MIX_LAYER, None).mean(1))
        loss = torch.nn.functional.cross_entropy(logits.float(), 0.6 * targets + 0.4 * targets[partners])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()

    texts = comments(3 * MIX_BATCH * MIX_STEPS)
    labelled, pool = iter(texts[: len(texts) // 3]), iter(texts[len(texts) // 3 :])
    step(texts[:MIX_BATCH], texts[:2])
    started = time.perf_counter()
    for _ in range(MIX_STEPS):
        step(list(islice(labelled, MIX_BATCH)), list(islice(pool, 2 * MIX_BATCH)))
    return Timing(7 * MIX_BATCH * MIX_STEPS, time.perf_counter() - started)


def _classifier(model: str, scratch: Path) -> kohate.Classifier:
    settings = {"plm.fit.max_steps": 1, "plm.probe": False, "train.blend": 0, "mixtext.pool_rows": 1}
    labelled = load_task("beep").train.arrow.slice(0, 40)
    kohate.train(labelled, scratch, model=model, settings=settings)
    return kohate.Classifier.load(scratch)


def predict_kohate(model: str, scratch: Path) -> Timing:
    """Each comment is read once, as the peers read it."""
    return timed(_classifier(model, scratch).scorer.logits, comments(ROWS))


def posts_kohate(model: str, scratch: Path) -> Timing:
    """`Classifier.predict`, which also reads each sentence of a comment."""
    return timed(_classifier(model, scratch).predict, comments(ROWS))


def _sorted_batches(tokenizer: Any, texts: list[str]) -> Iterator[Any]:
    rows = sorted(tokenizer(texts, truncation=True, max_length=512)["input_ids"], key=len)
    for start in range(0, len(rows), 32):
        yield tokenizer.pad({"input_ids": rows[start : start + 32]}, return_tensors="np")


def predict_onnx(model: str, scratch: Path) -> Timing:
    import transformers
    from onnx_peer import int8_session

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    logits = int8_session(transformers.AutoModelForSequenceClassification, model, scratch)
    return timed(lambda texts: list(map(logits, _sorted_batches(tokenizer, texts))), comments(ROWS))


def augment_onnx(model: str, scratch: Path) -> Timing:
    """The bare loop of `augment_baseline`."""
    import transformers
    from onnx_peer import int8_session

    tokenizer, random = transformers.AutoTokenizer.from_pretrained(model), np.random.default_rng(0)
    logits = int8_session(transformers.AutoModelForMaskedLM, model, scratch)

    def fill(texts: list[str]) -> None:
        for batch in _sorted_batches(tokenizer, texts):
            ids = batch["input_ids"]
            masked = (random.random(ids.shape) < 0.1) & (batch["attention_mask"] > 0)
            ids[masked] = tokenizer.mask_token_id
            ids[masked] = logits(batch)[masked].argmax(-1)
            tokenizer.batch_decode(ids, skip_special_tokens=True)

    return timed(fill, comments(ROWS))


def predict_baseline(model: str, scratch: Path) -> Timing:
    """The text-classification pipeline in bf16, on batches of 32 sorted by length."""
    import transformers

    network = _for_inference(transformers.AutoModelForSequenceClassification, model)
    pipeline = transformers.pipeline("text-classification", network, tokenizer=model, device=network.device)
    return timed(
        lambda texts: pipeline(sorted(texts, key=len), batch_size=32, truncation=True), comments(ROWS)
    )
