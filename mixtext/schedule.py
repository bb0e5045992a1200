"""What each training step sees: labelled rows, unlabeled rows, their views, and the mix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from kohate_core.batching import Part, Sampler
from kohate_core.labels import Labelled
from kohate_core.layered import Inputs
from mixtext.distributions import grouped
from mixtext.objectives import Batch
from mixtext.settings import MixTextSettings
from mixtext.tmix import Mix


@dataclass
class Schedule:
    labelled: Labelled
    collate: Callable[[Sequence[str]], Inputs]
    settings: MixTextSettings
    layers: tuple[int, ...]
    batch_size: int
    seed: int
    balance: float = 0.0
    """0 leaves the classes as they come, and 1 trains for classes of equal size."""
    views: Mapping[str, Sequence[str]] = field(default_factory=dict)
    view_share: float = 0.0
    """How often a labelled row is replaced by one of its views."""
    pool: Sequence[str] = ()
    teacher: np.ndarray | None = None
    """Probabilities for the rows of the pool."""
    parts: int = 1
    """How many parts a batch is split into. Each needs an unlabeled row."""

    def __post_init__(self) -> None:
        self.labelled_rows = Sampler(len(self.labelled), self.batch_size, self.seed)
        unlabeled = max(self.parts, round(self.settings.unlabeled_ratio * self.batch_size))
        self.pool_rows = Sampler(len(self.pool), unlabeled, self.seed + 1)
        self.view_count = self.settings.views if any(text in self.views for text in self.pool) else 0
        multi_label = self.labelled.space.multi_label
        shares = grouped(torch.from_numpy(self.labelled.shares())[None], multi_label)[0]
        # In a multi-label task every label is rare, and balancing it in full would flag it far too often.
        self.prior = shares.log() * self.balance / (2 if multi_label else 1)

    def texts(self, step: int, part: Part) -> list[str]:
        """The draws are made for the whole batch, so they do not depend on how it is split."""
        random = np.random.default_rng([self.seed, step])
        draws = np.column_stack([self.labelled_rows[step], random.random((self.batch_size, 2))])
        texts = [
            self._view(self.labelled.texts[int(row)], pick, 0)
            if coin < self.view_share
            else self.labelled.texts[int(row)]
            for row, coin, pick in part.of(draws).tolist()
        ]
        if self.pool:
            rows = self.pool_rows[step]
            sources = [self.pool[row] for row in part.of(rows).tolist()]
            picks = part.of(random.random(len(rows))).tolist()
            texts += sources
            for number in range(self.view_count):
                texts += [
                    self._view(source, pick, number) for source, pick in zip(sources, picks, strict=True)
                ]
        return texts

    def _view(self, source: str, pick: float, number: int) -> str:
        views = self.views.get(source) or [source]
        return views[(int(pick * len(views)) + number) % len(views)]

    def __call__(self, step: int, part: Part) -> Batch:
        texts, random = self.texts(step, part), np.random.default_rng([self.seed, step, 1])
        # The layer is the same on every rank, since ZeRO-3 gathers weights in step with its peers.
        layer, weight = int(random.choice(self.layers)), random.beta(self.settings.alpha, self.settings.alpha)
        mix = Mix(layer, float(max(weight, 1 - weight)), torch.from_numpy(random.permutation(len(texts))))
        targets = torch.from_numpy(self.labelled.targets[part.of(self.labelled_rows[step])])
        batch = Batch(self.collate(texts), targets, self.prior, mix)
        if not self.pool:
            return batch
        rows = part.of(self.pool_rows[step])
        teacher = None if self.teacher is None else torch.from_numpy(self.teacher[rows])
        return batch._replace(unlabeled=len(rows), teacher=teacher)
