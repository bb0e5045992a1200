"""The text that a network trains on, normalised."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

from classifier.hardening import disguised, with_identity_sentences
from kohate.config import Config
from kohate.data.splits import Splits
from kohate_core.labels import Labelled

# Training reads this much of a text. One long post would otherwise set the size of its whole batch.
TRAINED_CHARACTERS = 1000


class Examples(NamedTuple):
    own: Labelled
    """The user's training rows."""
    labelled: Labelled
    """Those, and then the harmless sentences that name a group."""
    validation: Labelled
    pool: list[str]
    yardstick: list[str]
    views: dict[str, list[str]]
    """By their source. One that has turned into held-out text is dropped."""

    @classmethod
    def of(cls, splits: Splits, pool: Sequence[str], given: dict[str, list[str]], config: Config) -> Self:
        def read(text: str) -> str:
            return splits.normalise(text)[:TRAINED_CHARACTERS]

        labelled = with_identity_sentences(splits.train, config.train.identity_share, config.seed)
        chance, views = random.Random(config.seed), defaultdict[str, list[str]](list)
        # Rows of every class are disguised, or the disguise itself would become the sign of abuse.
        disguises = (
            (text, [disguised(text, chance)]) for text in labelled.texts * config.train.disguised_views
        )
        for source, texts in chain(given.items(), disguises):
            for view in filter(splits.is_usable, texts):
                views[read(source)].append(read(view))
        own, labelled, validation = (
            rows.rewritten(read) for rows in (splits.train, labelled, splits.validation)
        )
        return cls(
            own, labelled, validation, list(map(read, pool)), list(map(read, splits.yardstick)), dict(views)
        )
