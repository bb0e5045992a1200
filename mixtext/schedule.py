"""What each training step sees: labelled rows, unlabeled rows, their views, and the mix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from kohate_core.batching import Part, Sampler
from kohate_core.layered import Inputs
from mixtext.objectives import Batch
from mixtext.settings import MixTextSettings
from mixtext.tmix import Mix


class Examples(NamedTuple):
    texts: Sequence[str] = ()
    targets: np.ndarray | None = None
    """`[texts, outputs]` probabilities: the labels, then any side outputs, which are NaN where unknown."""


@dataclass
class Schedule:
    """A row with a target stands for itself and its views alike: each step draws one of them.

    A pool with no targets is guessed during training, as in the paper. A step then has each of its rows,
    and `settings.views` views of it.
    """

    labelled: Examples
    collate: Callable[[Sequence[str]], Inputs]
    settings: MixTextSettings
    layers: tuple[int, ...]
    batch_size: int
    seed: int
    prior: torch.Tensor = field(default_factory=lambda: torch.zeros(1, 1))
    """See `Batch.prior`."""
    views: Mapping[str, Sequence[str]] = field(default_factory=dict)
    pool: Examples = field(default_factory=Examples)
    parts: int = 1
    """How many parts a batch is split into. Each needs an unlabeled row."""

    def __post_init__(self) -> None:
        self.labelled_rows = Sampler(len(self.labelled.texts), self.batch_size, self.seed)
        unlabeled = max(self.parts, round(self.settings.unlabeled_ratio * self.batch_size))
        # A mixed pair is as long as its longer half, so rows of like length go together.
        lengths = np.array([len(text) for text in self.pool.texts])
        self.pool_rows = Sampler(len(lengths), unlabeled, self.seed + 1, lengths)
        self.view_count = self.settings.views if any(text in self.views for text in self.pool.texts) else 0

    def texts(self, step: int, part: Part) -> list[str]:
        """The draws are made for the whole batch, so they do not depend on how it is split."""
        random = np.random.default_rng([self.seed, step])

        def drawn(examples: Examples, rows: np.ndarray) -> list[tuple[list[str], float]]:
            sources = [examples.texts[row] for row in part.of(rows).tolist()]
            choices = [[source, *self.views.get(source, ())] for source in sources]
            return list(zip(choices, part.of(random.random(len(rows))).tolist(), strict=True))

        with_targets = drawn(self.labelled, self.labelled_rows[step])
        guessed = drawn(self.pool, self.pool_rows[step]) if self.pool.texts else []
        if self.pool.targets is not None:
            with_targets, guessed = with_targets + guessed, []
        texts = [choices[int(pick * len(choices))] for choices, pick in with_targets]
        texts += [source for (source, *_), _ in guessed]
        for number in range(self.view_count):
            for (source, *views), pick in guessed:
                texts.append(views[(int(pick * len(views)) + number) % len(views)] if views else source)
        return texts

    def __call__(self, step: int, part: Part) -> Batch:
        texts, random = self.texts(step, part), np.random.default_rng([self.seed, step, 1])
        # The layer is the same on every rank, since ZeRO-3 gathers weights in step with its peers.
        layer, weight = int(random.choice(self.layers)), 1.0
        if self.settings.alpha:
            weight = random.beta(self.settings.alpha, self.settings.alpha)
        mix = Mix(layer, float(max(weight, 1 - weight)), torch.from_numpy(random.permutation(len(texts))))
        assert self.labelled.targets is not None
        targets = torch.from_numpy(self.labelled.targets[part.of(self.labelled_rows[step])]).float()
        batch = Batch(self.collate(texts), targets, self.prior, mix)
        if not self.pool.texts:
            return batch
        rows = part.of(self.pool_rows[step])
        guesses = None if self.pool.targets is None else torch.from_numpy(self.pool.targets[rows]).float()
        return batch._replace(unlabeled=len(rows), guesses=guesses)
