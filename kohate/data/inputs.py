"""The files that a command was given, with held-out text kept out of all that is learnt from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kohate.data.tasks import TASKS, Part, open_source
from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings, Source, Table, Texts, clean_texts, has_labels
from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace
from kohate_core.runtime.progress import log

Sources = Source | Sequence[Source] | None
NO_LABELS = Table("no labelled file", pa.table({"text": pa.array([], pa.string())}), "text")


def listed(sources: Sources) -> list[Source]:
    """One source, or a list or tuple of them."""
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def is_task(source: Source | None) -> bool:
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
    counts = account("corpus rows", sum(map(len, tables)), dropped) | {"corpus rows used": len(texts)}
    log.info("%s.", describe_counts(counts))
    if not texts:
        raise KohateError(f"No text is left to train on ({describe_counts(counts)}).")
    return texts, counts


def describe_counts(counts: dict[str, int]) -> str:
    return "; ".join(f"{name}: {count:,}" for name, count in counts.items())


def account(what: str, read: int, dropped: dict[str, int]) -> dict[str, int]:
    reasons = {"excluded": "kept out as held-out text"}
    lost = {f"{what} {reasons.get(reason, f'dropped as {reason}')}": n for reason, n in dropped.items() if n}
    return {f"{what} read": read, **lost}


@dataclass(frozen=True)
class Files:
    """What a run was given, read once. A study draws many splits from the same files."""

    train: Table
    unlabeled: list[Table]
    traffic: list[Table]
    """The unlabeled tables that the user gave. A public task's own are far milder than its test rows."""
    background: list[Table]
    held_out: list[Table]
    validation: Table | None
    sources: list[Source]
    """All that was read, which the command must never replace."""
    _cleaned: dict[tuple[bool, bool], tuple[Texts, dict[str, int]]] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        settings: DataSettings,
        train: Source | None,
        unlabeled: Sources,
        background: Sources,
        test: Sources,
        validation: Source | None = None,
    ) -> Files:
        own = open_source(train, settings, "unlabeled") if train is not None and is_task(train) else []
        others = [source for source in listed(unlabeled) if not (is_task(source) and source == train)]
        labelled = NO_LABELS if train is None else one_table(train, settings)
        traffic = raw_tables(others, settings)
        given = [each for part in (train, unlabeled, background, test, validation) for each in listed(part)]
        return cls(
            labelled,
            own + traffic,
            traffic,
            raw_tables(background, settings),
            held_out_tables(test, [*listed(train), *others, *listed(background)], settings),
            None if validation is None else one_table(validation, settings),
            [source for source in given if not is_task(source)],
        )

    def text(self, with_train: bool, with_background: bool) -> tuple[Texts, dict[str, int]]:
        """The distinct raw comments, less the test text, and how many were dropped for each reason."""
        key = with_train, with_background and bool(self.background)
        if key not in self._cleaned:
            tables = [self.train] * key[0] + self.unlabeled + self.background * key[1]
            self._cleaned[key] = clean_texts([texts_of(tables)], texts_of(self.held_out))
        return self._cleaned[key]


class Sample(NamedTuple):
    texts: list[str]
    places: list[tuple[int, int]]
    """Each text's table, and its row in that table."""


def is_labelled(table: Table, settings: DataSettings, space: LabelSpace) -> bool:
    """Whether a file is meant to have labels, so that failing to read them is an error."""
    has_flag_columns = space.multi_label and not set(space.names).isdisjoint(table.columns)
    return bool(settings.label_column) or has_flag_columns or has_labels(table, settings)


def sample_comments(tables: Sequence[Table], labelled_rows: np.ndarray, most: int, seed: int) -> Sample:
    """At most `most` comments of `tables`, leaving out the `labelled_rows` of the first."""
    starts = np.cumsum([0, *map(len, tables)])
    free = np.delete(np.arange(starts[-1]), labelled_rows)
    drawn = free[sample_rows(len(free), most, seed)]
    owners = np.searchsorted(starts, drawn, side="right") - 1
    places = list(zip(owners.tolist(), (drawn - starts[owners]).tolist(), strict=True))
    return Sample([tables[table].texts[row] for table, row in places], places)
