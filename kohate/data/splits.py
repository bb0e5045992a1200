"""The rows of one training run: labelled, validation and unlabeled, with no text in two of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, compress

import numpy as np

from classifier.linear.regression import rarest_labels
from classifier.model import Classifier
from classifier.reference import starter_log_odds
from classifier.text.normalise import NORMALISERS
from kohate.config import Config
from kohate.data.harmless import with_harmless_label
from kohate.data.inputs import NO_LABELS, Files, account, describe_counts, texts_of
from kohate_core.batching import sample_rows
from kohate_core.corpus import Texts, deduplicate, read_labels
from kohate_core.corpus.cleaning import BLANK, fingerprint
from kohate_core.errors import KohateError
from kohate_core.hangul import nfc
from kohate_core.labels import Labelled
from kohate_core.messages import _
from kohate_core.runtime.progress import log
from kohate_core.storage.stage import digest

MOST_VALIDATION_ROWS = 2000
FEWEST_TO_SPLIT = 4
# A training file with fewer rows than this, and than the raw comments, adds little to them. It stays out of
# the masked LM and the vectors, which can then be used again when more labels come.
SMALL_TRAINING_FILE = 5000
TRAFFIC_ROWS = 5000
# Training reads this much of a text. One long post would otherwise set the size of its whole batch.
TRAINED_CHARACTERS = 1000


def digest_labelled(labelled: Labelled) -> str:
    targets, suggested = np.packbits(labelled.targets).tobytes().hex(), labelled.is_suggested.nonzero()[0]
    return digest([labelled.texts, targets, labelled.space, *suggested.tolist()])


@dataclass(frozen=True)
class Splits:
    files: Files
    train: Labelled
    validation: Labelled
    corpus: Texts
    """What the masked LM and the vectors read."""
    sample: list[str]
    """The raw comments that get views. It does not depend on the labels."""
    pool: list[str]
    """MixText's unlabeled rows: `sample` less the labelled and held-out text."""
    traffic: list[str]
    """Raw comments as they come, repeats included. They show the thresholds what the site is like."""
    normalise: Callable[[str], str]
    """The model's normalisation, which remembers its results, so that each text is normalised once."""
    counts: dict[str, int]
    notes: list[str]
    may_use_starter: bool = True
    """False in a study that starts from no model, where not even a threshold may rest on outside labels."""

    @cached_property
    def starter_log_odds(self) -> np.ndarray | None:
        return starter_log_odds(self.train, self.traffic) if self.may_use_starter else None

    @cached_property
    def identity(self) -> dict[str, str]:
        return {
            "labelled rows": digest_labelled(self.train),
            "validation rows": digest_labelled(self.validation),
            "unlabeled rows": digest(self.pool),
            "traffic": digest(self.traffic),
        }

    def read(self, text: str) -> str:
        """What training reads of a text."""
        return self.normalise(text)[:TRAINED_CHARACTERS]

    def normalised(self, texts: Iterable[str]) -> list[str]:
        return list(map(self.normalise, texts))

    def is_usable(self, text: str) -> bool:
        """Whether text that kohate made may be trained on: it must not read as a held-out comment."""
        return fingerprint(self.normalise(text)) not in self._held_out

    @cached_property
    def _held_out(self) -> set[int]:
        texts = chain(texts_of(self.files.held_out), self.validation.texts)
        return {BLANK, *map(fingerprint, self.normalised(texts))}


def split(files: Files, config: Config, start: Classifier | None = None) -> Splits:
    """`start` is the model that training starts from. With no labelled rows, its labels are the task's."""
    settings, random = config.train, np.random.default_rng(config.seed)
    normalise = cache(NORMALISERS[settings.normalisation])
    if start and files.train is NO_LABELS:
        everything = Labelled.empty(start.space)
    else:
        everything = with_harmless_label(read_labels(files.train, config.data), config.data)
    given = files.validation and read_labels(files.validation, config.data, everything.space)
    test = list(texts_of(files.held_out))
    validation = _distinct(given, test, normalise)[0] if given else None
    labelled, dropped = _distinct(everything, [*test, *(given.texts if given else ())], normalise)
    counts = account("labelled rows", len(everything), dropped)
    notes = [] if files.train is NO_LABELS else _check_classes(labelled, files.train.name)
    # A repeat of a labelled comment is no unlabeled text, and nor is one with conflicting labels.
    with_labels = everything.texts
    if settings.labels_per_class:
        labelled = labelled.take(_draw_budget(labelled, settings.labels_per_class, random))
        with_labels = labelled.texts
    if validation is None:
        barred = labelled.is_suggested | (start.seen(labelled.texts) if start else False)
        held = _draw_validation(labelled, settings.validation_share, barred, random)
        labelled, validation = labelled.take((~held).nonzero()[0]), labelled.take(held.nonzero()[0])
    taken = {fingerprint(normalise(text)) for text in chain(test, with_labels, validation.texts)} | {BLANK}

    def unlabeled(texts: Iterable[str]) -> list[str]:
        return [nfc(text) for text in texts if fingerprint(normalise(text)) not in taken]

    raw_rows, most = sum(map(len, files.unlabeled)), config.mixtext.pool_rows
    is_small = not settings.labels_per_class and len(files.train) < min(raw_rows, SMALL_TRAINING_FILE)
    is_mostly_raw = not is_small and len(with_labels) < len(files.train) / 2
    site, dropped = files.text(is_mostly_raw, with_background=False)
    sample = site.take(sample_rows(len(site), most, config.pretraining_seed).tolist())
    spare = np.setdiff1d(np.arange(len(files.train)), () if settings.labels_per_class else everything.rows)
    spare_texts = [] if is_mostly_raw else files.train.texts.take(spare[sample_rows(len(spare), most, 0)])
    pool = unlabeled(dict.fromkeys([*spare_texts, *sample]))
    # Suggested rows were taken from near the threshold, and without them the traffic would have a gap there.
    taken -= {fingerprint(normalise(text)) for text in compress(labelled.texts, labelled.is_suggested)}
    traffic = unlabeled(_traffic(files, spare, min(TRAFFIC_ROWS, max(most // 2, 500)), config.seed))

    corpus, removed = files.text(not is_small, with_background=True)
    if missing := len(files.train) - len(everything):
        counts["rows with no label, used as unlabeled text"] = missing
    test_keys = {fingerprint(normalise(text)) for text in test}
    leaks = sum(fingerprint(normalise(text)) in test_keys for text in files.train.texts) if is_small else 0
    if leaks := leaks + removed["excluded"]:
        counts["test comments kept out of training"] = leaks
    counts |= {"training rows": len(labelled), "validation rows": len(validation)}
    counts |= account("unlabeled rows", raw_rows + len(spare), dropped)
    counts["unlabeled rows in the pool"] = len(pool)
    log.info("%s.", describe_counts(counts))
    if len(site) > most:
        notes.append(
            _(
                "The classifier learnt from {used:,} of the {raw:,} raw comments, a random sample "
                "that keeps its time and memory flat. To use more, raise mixtext.pool_rows.",
                used=len(pool),
                raw=len(site),
            )
        )
        log.info(notes[-1])
    return Splits(files, labelled, validation, corpus, sample, pool, traffic, normalise, counts, notes)


def _distinct(
    labelled: Labelled, held_out: list[str], normalise: Callable[[str], str]
) -> tuple[Labelled, dict[str, int]]:
    """Two texts are the same comment if the model reads them alike."""
    kept, dropped = deduplicate(labelled.rewritten(normalise), map(normalise, held_out))
    return replace(
        kept, texts=[nfc(labelled.texts[at]) for at in labelled.rows.searchsorted(kept.rows)]
    ), dropped


def _traffic(files: Files, spare: np.ndarray, most: int, seed: int) -> list[str]:
    """An even sample of the raw files' rows and of the training file's `spare` rows."""
    sources = [(files.train, spare), *((table, np.arange(len(table))) for table in files.traffic)]
    share = most / max(1, sum(len(rows) for _, rows in sources))
    return [
        text
        for table, rows in sources
        for text in table.texts.take(rows[sample_rows(len(rows), round(share * len(rows)), seed)].tolist())
    ]


def _check_classes(labelled: Labelled, name: str) -> list[str]:
    space, sizes = labelled.space, labelled.targets.sum(0).tolist()
    if len(space.names) < 2:
        raise KohateError(f"{name} has only the label '{space.names[0]}'. A classifier needs at least two.")
    notes: list[str] = []
    for label, size in zip(space.names, sizes, strict=True):
        if size == 0 and (not space.multi_label or not len(labelled)):
            raise KohateError(
                f"No row of {name} with the label '{label}' is left once blanks, duplicates, conflicts and "
                "test text are removed. Is the test file a part of the training file?"
            )
        if size < FEWEST_TO_SPLIT:
            notes.append(
                _(
                    "The label '{label}' has too few rows to learn from: {size}. "
                    "Mend it if it is a typing slip, or label more.",
                    label=label,
                    size=size,
                )
            )
            log.warning(notes[-1])
    return notes


def _draw_budget(labelled: Labelled, per_class: int, random: np.random.Generator) -> np.ndarray:
    """A smaller budget is a part of a larger one with the same seed."""
    order = random.permutation(len(labelled))
    for name, size in zip(labelled.space.names, labelled.targets.sum(0), strict=True):
        if size < per_class:
            log.warning(
                "The label '%s' has only %d rows, fewer than the %d asked for.", name, size, per_class
            )
    return np.unique(np.concatenate([order[column[order]][:per_class] for column in labelled.targets.T]))


def _draw_validation(
    labelled: Labelled, share: float, barred: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Stratified by each row's rarest label."""
    share = min(share, MOST_VALIDATION_ROWS / max(1, len(labelled)))
    strata = rarest_labels(labelled)
    held = np.zeros(len(labelled), dtype=bool)
    for stratum in np.unique(strata):
        size = int((strata == stratum).sum())
        if share and size >= FEWEST_TO_SPLIT:
            rows = random.permutation((strata == stratum).nonzero()[0])
            # Rows that the starting model has seen, or that were suggested, give a skewed score. They come
            # last, since that is still better than none.
            rows = rows[barred[rows].argsort(kind="stable")]
            held[rows[: min(size - 1, max(1, round(share * size)))]] = True
    return held
