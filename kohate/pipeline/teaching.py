"""What linear models give a network: a head to start from, guesses for the pool, and an n-gram path."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from classifier.corrections import Corrector, ranks_like
from classifier.embeddings.folder import ELMO_WEIGHTS
from classifier.embeddings.vectors import Vectors
from classifier.examples import Examples
from classifier.hardening import can_protect_groups, group_names, probe_sentences
from classifier.linear.bag import BUCKETS, NgramBag
from classifier.linear.regression import Regression
from classifier.networks.base import Network
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import over_texts
from classifier.seed_words import seed_scorer
from classifier.teacher import model as teacher
from kohate.config import Config
from kohate_core.fit.settings import FitSettings
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank


@dataclass
class Teaching:
    """All texts are normalised."""

    network: Network
    labelled: Labelled
    pool: list[str]
    raw: list[str]
    examples: Examples
    config: Config
    ngram_model: tuple[NgramBag, Regression] | None = None
    """What `finish` adds to the network."""

    def begin(self, vectors: Path | None) -> np.ndarray | None:
        """Fit the linear models. Returns their guesses for the pool, where MixText wants them."""
        config, guessing = self.config, bool(self.pool) and self.config.mixtext.needs_teacher
        kept = config.textcnn.ngram_buckets > 0
        if config.train.classifier == "plm":
            kept = config.plm.ngrams and config.plm.head != "first"
        probed = self.probe(with_pool=guessing)
        if not (guessing or kept):
            return None
        bag, regression, pool_logits = self._fit_ngrams(vectors)
        self.ngram_model = (bag, regression) if kept else None
        return teacher.guesses(pool_logits + probed, self.labelled.space) if guessing else None

    def finish(self, settings: FitSettings) -> None:
        network = self.network
        if self.ngram_model:
            network.add_ngram_model(*self.ngram_model)
        if not (network.ngrams and can_protect_groups(self.labelled)):
            return
        read = partial(over_texts, network, precision=settings.precision, across_ranks=True)
        (texts, grades), corrections = self.examples, []
        # With little real text to hold steady, moving all their n-grams would move the whole model.
        steady = len(self.labelled) + len(self.raw) >= teacher.FEWEST_TEXTS
        if texts and steady and ranks_like(read(network.ngrams, texts), grades, self.labelled.space):
            corrections.append((self.examples.harmless, self.examples.harmless))
        if self.config.train.neutral_names:
            corrections.append((probe_sentences(), group_names()))
        if corrections:
            corrector = Corrector(partial(read, network), network.ngrams, self.labelled, self.raw)
            for harmless, movable in corrections:
                network.adjust(corrector.to_pass(harmless, movable))

    def probe(self, with_pool: bool) -> np.ndarray | float:
        """Start a PLM's head from a regression on its features, and return that one's logits for the pool."""
        network, settings = self.network, self.config.plm
        if not isinstance(network, Plm) or not (settings.probe or with_pool):
            return 0.0
        texts = self.labelled.texts + self.pool * with_pool
        log.info("Reading %d comments with the untrained network.", len(texts))
        read = partial(
            over_texts, network, network.features, precision=settings.fit.precision, across_ranks=True
        )
        features = read(texts)
        centre, scale = features.mean(0), features.std(0) + 1e-6
        standardised = (features - centre) / scale
        hints = self._hints(texts, lambda examples: (read(examples) - centre) / scale)
        regression = on_first_rank(lambda: teacher.fit_probe(standardised, self.labelled, hints))
        if settings.probe:
            network.start_head(centre, scale, regression)
        return regression.logits(standardised[len(self.labelled) :])

    def _hints(self, texts: list[str], features_of: Callable[[list[str]], Any]) -> teacher.Hints | None:
        if len(texts) < teacher.FEWEST_TEXTS:
            return None
        examples, grades = self.examples
        return teacher.Hints(
            seed_scorer(self.config.train)(texts), features_of(examples) if examples else None, grades
        )

    def _fit_ngrams(self, vectors: Path | None) -> tuple[NgramBag, Regression, np.ndarray]:
        """A bag, a regression on it with logits of a fixed spread, and its unscaled logits for the pool."""
        texts, bag = self.labelled.texts + self.raw, self.network.ngrams
        if bag is None:
            bag = NgramBag(BUCKETS, len(self.labelled.space.names))
            bag.count_documents(texts)

        def fit() -> tuple[Regression, np.ndarray]:
            ngrams, hints = bag.matrix(texts), self._hints(texts, bag.matrix)
            has_table = hints and vectors and not (vectors / ELMO_WEIGHTS).is_file()
            means = Vectors.load(vectors or "").mean_vectors(texts) if has_table else None
            fitted = teacher.fit_ngrams(ngrams, self.labelled, hints, means)
            gain = teacher.gain(fitted.logits(ngrams), self.labelled.space)
            return fitted.times(gain), fitted.logits(bag.matrix(self.pool))

        return bag, *on_first_rank(fit)
