"""What linear models give a network: a head to start from, guesses for the pool, and an n-gram path."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from classifier import teacher
from classifier.embeddings.folder import ELMO_WEIGHTS
from classifier.embeddings.vectors import Vectors
from classifier.group_names import name_correction
from classifier.hardening import can_protect_groups
from classifier.linear import Regression
from classifier.network import Network
from classifier.neural import over_texts
from classifier.ngram_bag import BUCKETS, NgramBag
from classifier.plm.network import Plm
from classifier.seed_words import seed_scorer
from kohate.config import Config
from kohate_core.distributed import on_first_rank
from kohate_core.fit.settings import FitSettings
from kohate_core.labels import Labelled
from kohate_core.progress import log


@dataclass(frozen=True)
class Teaching:
    """All texts are normalised."""

    network: Network
    labelled: Labelled
    pool: list[str]
    raw: list[str]
    config: Config

    def probe(self) -> np.ndarray | float:
        """Start a PLM's head from a regression on its features, and return that one's logits for the pool."""
        network, settings = self.network, self.config.plm
        guesses = bool(self.pool) and self.config.mixtext.needs_teacher
        if not isinstance(network, Plm) or not (settings.probe or guesses):
            return 0.0
        texts = self.labelled.texts + self.pool * guesses
        log.info("Reading %d comments with the untrained network.", len(texts))
        features = over_texts(network, network.features, texts, settings.fit.precision, across_ranks=True)
        centre, scale = features.mean(0), features.std(0) + 1e-6
        standardised, seeds = (features - centre) / scale, seed_scorer(self.config.train)(texts)
        regression = on_first_rank(lambda: teacher.fit_probe(standardised, self.labelled, seeds))
        if settings.probe:
            network.start_head(centre, scale, regression)
        return regression.logits(standardised[len(self.labelled) :])

    def ngram_model(self, vectors: Path | None) -> tuple[NgramBag, Regression, np.ndarray]:
        """A bag, a regression on it with logits of a fixed spread, and its unscaled logits for the pool."""
        texts, bag = self.labelled.texts + self.raw, self.network.ngrams
        if bag is None:
            bag = NgramBag(BUCKETS, len(self.labelled.space.names))
            bag.count_documents(texts)

        def fit() -> tuple[Regression, np.ndarray]:
            has_table = vectors and not (vectors / ELMO_WEIGHTS).is_file()
            means = Vectors.load(vectors or "").mean_vectors(texts) if has_table else None
            ngrams = bag.matrix(texts)
            fitted = teacher.fit_ngrams(ngrams, self.labelled, seed_scorer(self.config.train)(texts), means)
            gain = teacher.gain(fitted.logits(ngrams), self.labelled.space)
            return fitted.times(gain), fitted.logits(bag.matrix(self.pool))

        return bag, *on_first_rank(fit)

    def neutralise_names(self, settings: FitSettings) -> None:
        network, bag = self.network, self.network.ngrams
        if bag and self.config.train.neutral_names and can_protect_groups(self.labelled):
            logits_of = partial(over_texts, network, network, precision=settings.precision, across_ranks=True)
            network.adjust(name_correction(logits_of, bag, self.labelled, self.raw))
