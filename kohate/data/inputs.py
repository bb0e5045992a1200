"""From users' files to the splits of one training run, with held-out text kept out of all of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from kohate.config import Config
from kohate.data import open_source
from kohate.data.tasks import TASKS, Part
from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings, Source, Table, Texts, clean_texts, deduplicate, read_labels
from kohate_core.errors import KohateError
from kohate_core.hangul import nfc
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log
from kohate_core.storage.stage import digest

MOST_VALIDATION_ROWS = 2000
FEWEST_TO_SPLIT = 4

Sources = Source | Sequence[Source] | None


def listed(sources: Sources) -> list[Source]:
    """One source, or a list or tuple of them."""
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def is_task(source: Source) -> bool:
    return isinstance(source, str) and source in TASKS and not Path(source).is_file()


def one_table(source: Source, settings: DataSettings, part: Part = "train") -> Table:
    """A file, or the part of a task that stands in for it."""
    tables = open_source(source, settings, "unlabeled" if is_task(source) and source == "nsmc" else part)
    if not tables:
        raise KohateError(f"The task '{source}' has no {part} split.")
    return tables[0]


def raw_tables(sources: Sources, settings: DataSettings) -> list[Table]:
    """Text to learn from without labels. A task gives its training text and its unlabeled text."""
    tables = []
    for source in listed(sources):
        if is_task(source) and source != "nsmc":
            tables += open_source(source, settings, "train")
        tables += open_source(source, settings, "unlabeled")
    return tables


def held_out_tables(test: Sources, others: Iterable[Source], settings: DataSettings) -> list[Table]:
    """The test files, and the test split of every task that is named among the other inputs."""
    sources = [*listed(test), *filter(is_task, others)]
    return [table for source in sources for table in open_source(source, settings, "test")]


def texts_of(tables: Iterable[Table]) -> Iterable[str]:
    return chain.from_iterable(table.texts for table in tables)


def read_corpus(sources: Sources, test: Sources, settings: DataSettings) -> tuple[Texts, dict[str, int]]:
    tables = raw_tables(sources, settings)
    held_out = held_out_tables(test, listed(sources), settings)
    texts, dropped = clean_texts([texts_of(tables)], texts_of(held_out))
    counts = _account("corpus rows", sum(map(len, tables)), dropped) | {"corpus rows used": len(texts)}
    log.info("%s.", describe_counts(counts))
    if not texts:
        raise KohateError(f"No text is left to train on ({describe_counts(counts)}).")
    return texts, counts


def describe_counts(counts: dict[str, int]) -> str:
    return "; ".join(f"{name}: {count:,}" for name, count in counts.items())


def _account(what: str, read: int, dropped: dict[str, int]) -> dict[str, int]:
    reasons = {"excluded": "kept out as held-out text"}
    lost = {f"{what} {reasons.get(reason, f'dropped as {reason}')}": n for reason, n in dropped.items() if n}
    return {f"{what} read": read, **lost}


def digest_labelled(labelled: Labelled) -> str:
    return digest([labelled.texts, np.packbits(labelled.targets).tobytes().hex(), labelled.space])


@dataclass(frozen=True)
class Files:
    """What a run was given, read once. A study draws many splits from the same files."""

    train: Table
    unlabeled: list[Table]
    background: list[Table]
    held_out: list[Table]
    validation: Table | None = None

    @classmethod
    def read(
        cls,
        settings: DataSettings,
        train: Source,
        unlabeled: Sources,
        background: Sources,
        test: Sources,
        validation: Source | None = None,
    ) -> "Files":
        own = open_source(train, settings, "unlabeled") if is_task(train) else []
        others = [source for source in listed(unlabeled) if not (is_task(source) and source == train)]
        return cls(
            one_table(train, settings),
            own + raw_tables(others, settings),
            raw_tables(background, settings),
            held_out_tables(test, [train, *others, *listed(background)], settings),
            None if validation is None else one_table(validation, settings),
        )

    @cached_property
    def _cleaned(self) -> tuple[Texts, dict[str, int]]:
        return clean_texts(
            [texts_of([self.train, *self.unlabeled, *self.background])], texts_of(self.held_out)
        )

    @property
    def corpus(self) -> Texts:
        """All text but the test text. It is the same for every split, so its stages can be shared."""
        return self._cleaned[0]

    @property
    def leaks(self) -> int:
        """How many rows of the other files are test comments."""
        return self._cleaned[1]["excluded"] if self.held_out else 0


@dataclass(frozen=True)
class Splits:
    files: Files
    train: Labelled
    validation: Labelled
    pool: list[str]
    raw: list[str]
    """Unlabeled text for the teacher's n-grams, which can read far more than a network."""
    counts: dict[str, int]
    notes: list[str]

    @cached_property
    def identity(self) -> dict[str, str]:
        return {
            "labelled rows": digest_labelled(self.train),
            "validation rows": digest_labelled(self.validation),
            "unlabeled rows": digest(self.pool),
        }

    def held_out_texts(self) -> Iterable[str]:
        return chain(texts_of(self.files.held_out), self.validation.texts)


def split(files: Files, config: Config, not_for_validation: np.ndarray | None = None) -> Splits:
    """`not_for_validation` marks rows of the training table, such as those that a teacher has learnt."""
    settings, random = config.train, np.random.default_rng(config.seed)
    everything = read_labels(files.train, config.data)
    given = files.validation and read_labels(files.validation, config.data, everything.space)
    validation = deduplicate(given, texts_of(files.held_out))[0] if given else None
    labelled, dropped = deduplicate(everything, chain(texts_of(files.held_out), given.texts if given else ()))
    labelled = Labelled(
        [nfc(text) for text in labelled.texts], labelled.targets, labelled.space, labelled.rows
    )
    counts = _account("labelled rows", len(everything), dropped)
    notes = _check_classes(labelled, files.train.name)
    if settings.labels_per_class:
        labelled = labelled.take(_draw_budget(labelled, settings.labels_per_class, random))
    if validation is None:
        barred = (
            np.zeros(len(labelled), dtype=bool)
            if not_for_validation is None
            else not_for_validation[labelled.rows]
        )
        held = _draw_validation(labelled, settings.validation_share, barred, random)
        labelled, validation = labelled.take((~held).nonzero()[0]), labelled.take(held.nonzero()[0])

    # Rows of the training file that have no label, or lost it to the budget, are unlabeled text.
    spare = np.setdiff1d(np.arange(len(files.train)), np.r_[labelled.rows, () if given else validation.rows])
    rest, dropped = clean_texts(
        [files.train.texts.take(spare.tolist()), texts_of(files.unlabeled)],
        chain(texts_of(files.held_out), validation.texts),
    )
    most = config.plm.pool_rows if settings.classifier == "plm" else config.textcnn.pool_rows
    pool = rest.take(sample_rows(len(rest), most, config.seed).tolist())
    raw = rest.take(sample_rows(len(rest), config.mixtext.teacher_rows or most, config.seed).tolist())
    if missing := len(files.train) - len(everything):
        counts["rows with no label, used as unlabeled text"] = missing
    if files.leaks:
        counts["test comments kept out of training"] = files.leaks
    counts |= {"training rows": len(labelled), "validation rows": len(validation)}
    counts |= _account("unlabeled rows", len(spare) + sum(map(len, files.unlabeled)), dropped)
    counts["unlabeled rows in the pool"] = len(pool)
    log.info("%s.", describe_counts(counts))
    return Splits(files, labelled, validation, pool, raw, counts, notes)


def _check_classes(labelled: Labelled, name: str) -> list[str]:
    space, sizes = labelled.space, labelled.targets.sum(0).tolist()
    if len(space.names) < 2:
        raise KohateError(f"{name} has only the label '{space.names[0]}'. A classifier needs at least two.")
    notes = []
    for label, size in zip(space.names, sizes, strict=True):
        if size == 0 and (not space.multi_label or not len(labelled)):
            raise KohateError(
                f"No row of {name} with the label '{label}' is left once blanks, duplicates, conflicts and "
                "test text are removed. Is the test file a part of the training file?"
            )
        if size < FEWEST_TO_SPLIT:
            notes.append(
                f"The label '{label}' has only {size} row{'s' * (size != 1)}, too few to learn from. "
                "Mend it if it is a typing slip, or label more."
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
    share = min(share, MOST_VALIDATION_ROWS / len(labelled))
    strata = (labelled.targets / np.maximum(1, labelled.targets.sum(0))).argmax(1)
    held = np.zeros(len(labelled), dtype=bool)
    for stratum in np.unique(strata):
        size = int((strata == stratum).sum())
        if share and size >= FEWEST_TO_SPLIT:
            rows = random.permutation(((strata == stratum) & ~barred).nonzero()[0])
            held[rows[: min(size - 1, max(1, round(share * size)))]] = True
    return held
