"""ELMo's two language models, trained through the common loop."""

import math
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from classifier.embeddings.elmo import Elmo, ElmoShape
from classifier.embeddings.sample import Sentences
from classifier.embeddings.settings import ELMO_STEPS, EmbedSettings
from classifier.embeddings.vectors import Vectors
from classifier.text.words import as_matrix, commonest, lengths_of
from kohate_core.batching import Part, Sampler, spans
from kohate_core.fit.loop import fit
from kohate_core.fit.objective import Objective, Outcome
from kohate_core.fit.settings import LoopSettings
from kohate_core.hangul import to_jamo
from kohate_core.layered import Inputs
from kohate_core.runtime.ranks import rank

MOST_LETTERS, LONGEST_SENTENCE, LISTED_WORDS = 500, 64, 100_000
NO_TARGET = 0


class BidirectionalLm(Objective):
    """Each direction predicts the next word on its way, through one shared softmax."""

    def __init__(self, elmo: Elmo, vocabulary: int) -> None:
        super().__init__()
        self.elmo = elmo
        self.softmax = nn.Linear(elmo.shape.width, vocabulary + 1)

    def predictors(self, inputs: Inputs) -> Tensor:
        """`[2, rows, words, width]`: what each direction knows before it reads each word."""
        right, left = self.elmo(inputs)[-1].chunk(2, dim=-1)
        left = left * (inputs["spelling_rows"] > 0).unsqueeze(-1)
        return torch.stack(
            [functional.pad(right, (0, 0, 1, 0))[:, :-1], functional.pad(left, (0, 0, 0, 1))[:, 1:]]
        )

    def forward(self, batch: Inputs, progress: float) -> Outcome:
        # Rare words are half of a comment. One class for them all would teach little, so they are only read.
        scored = batch["targets"] != NO_TARGET
        logits = self.softmax(self.predictors(batch)[:, scored].flatten(0, 1))
        targets = batch["targets"][scored].repeat(2)
        return functional.cross_entropy(logits.float(), targets, reduction="sum") / max(len(targets), 1), {}


def train_elmo(
    sentences: Sentences, out: Path, settings: EmbedSettings, loop: LoopSettings, seed: int, work: Path
) -> dict[str, Any]:
    # Joined again, because lists of words would take several times the memory.
    lines = [" ".join(words[:LONGEST_SENTENCE]) for words in sentences if len(words) > 1]
    words = commonest(chain.from_iterable(map(str.split, lines)), max(LISTED_WORDS, settings.elmo.vocabulary))
    target_ids = {word: row for row, word in enumerate(words[: settings.elmo.vocabulary], NO_TARGET + 1)}
    alphabet = "".join(commonest(to_jamo("".join(f"<{word}>" for word in words)), MOST_LETTERS))
    torch.manual_seed(seed)
    elmo = Elmo(ElmoShape(alphabet, settings.width, settings.elmo.layers))
    lengths = np.array([line.count(" ") for line in lines])
    sampler = Sampler(len(lines), ELMO_STEPS.batch_size, seed, lengths)

    def batches(step: int, part: Part) -> Inputs:
        chosen = [lines[row].split() for row in part.of(sampler[step])]
        targets = np.array([target_ids.get(word, NO_TARGET) for word in chain(*chosen)])
        return {**elmo.collate(chosen), "targets": torch.from_numpy(as_matrix(targets, lengths_of(chosen)))}

    asked = {"epochs": settings.epochs, "max_steps": None} if settings.epochs else {}
    training = loop.of(ELMO_STEPS.updated(asked))
    objective, steps = BidirectionalLm(elmo, len(target_ids)), training.total_steps(len(lines))
    state = fit(objective, batches, steps, training, work=work, seed=seed, label="ELMo")
    if rank() == 0:
        _static_vectors(elmo.cpu(), words).save(out)
        elmo.save(out)
    return {"words": len(words), "steps": steps, "perplexity": math.exp(state.history[-1]["loss"])}


@torch.no_grad()
def _static_vectors(elmo: Elmo, words: list[str]) -> Vectors:
    """The jamo encoder's vectors, which serve for neighbours and mean vectors."""
    batches = (elmo.collate([words[start:stop]]) for start, stop in spans(len(words), 2048))
    table = torch.cat([elmo.encode(batch["spellings"])[1:] for batch in batches]).numpy()
    return Vectors(words, table, table.mean(axis=0))
