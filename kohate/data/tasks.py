"""Benchmark tasks: public sets as tables with the plain columns `text` and `label`."""

import csv
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import xxhash

from kohate.data.catalogue import require
from kohate.data.open_sets import READERS, beep_unlabeled, nsmc_reviews, read_file
from kohate.data.overlap import overlapping
from kohate_core.corpus import DataSettings, Source, Table, read_table
from kohate_core.corpus.columns import MissingColumnError
from kohate_core.corpus.reading import HUB_PREFIX
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.hangul import duplicate_key
from kohate_core.runtime.progress import log

Part = Literal["train", "test", "unlabeled"]
Examples = list[tuple[str, Any]]
KMHAS_NOT_HATE = "8"
KMHAS_SPLIT_TEST_ROWS = 4_000
AG_NEWS_POOL_ROWS, AG_NEWS_TEST_ROWS = 5_040, 2_000
SPLIT_SEED = 0


def _pairs(table: Table, column: str) -> Examples:
    return list(zip(table.texts, table.arrow[column].to_pylist(), strict=True))


def _bad_or_clean(examples: Examples, clean: Any) -> Examples:
    return [(text, "clean" if label == clean else "bad") for text, label in examples]


def _draw(example: tuple[str, Any]) -> int:
    """A row's random number: a seeded hash of its text, which keeps duplicates together and never changes."""
    return xxhash.xxh64_intdigest(duplicate_key(example[0]).encode(), SPLIT_SEED)


def _split(examples: Examples, part: Part, test_fifths: int) -> Examples:
    return [example for example in examples if (_draw(example) % 5 < test_fifths) == (part == "test")]


def _beep(part: Part) -> Examples:
    return _pairs(read_file("beep", "labeled/train.tsv" if part == "train" else "labeled/dev.tsv"), "hate")


def _unsmile(part: Part) -> Examples:
    table = read_file("unsmile", f"unsmile_{'train' if part == 'train' else 'valid'}_v1.0.tsv")
    classes = [name for name in table.columns if name not in ("문장", "개인지칭")]
    return [(row["문장"], [name for name in classes if row[name] == "1"]) for row in table.arrow.to_pylist()]


def _unsmile_binary(part: Part) -> Examples:
    return _bad_or_clean([(text, "clean" in labels) for text, labels in _unsmile(part)], True)


def _badclean(part: Part) -> Examples:
    return _bad_or_clean(_beep(part), "none") + _unsmile_binary(part)


def _kmhas(part: Part) -> Examples:
    table = read_file("kmhas", f"data/kmhas_{'train' if part == 'train' else 'valid'}.txt")
    return _bad_or_clean(_pairs(table, "label"), KMHAS_NOT_HATE)


def _kmhas_split(part: Part) -> Examples:
    examples = sorted(_kmhas("test"), key=_draw)
    return examples[:KMHAS_SPLIT_TEST_ROWS] if part == "test" else examples[KMHAS_SPLIT_TEST_ROWS:]


def _kodoli(part: Part) -> Examples:
    examples = _bad_or_clean(_pairs(read_file("kodoli", "data/kodoli.csv"), "offensiveness"), "NOT")
    return _split(examples, part, test_fifths=1)


@cache
def _twitch_unseen(path: Path) -> Examples:
    """Some of this set was taken from the open sets, and a score on those rows would flatter the starter."""
    examples = _bad_or_clean(_pairs(read_table(path, DataSettings()), "label"), "0")
    open_texts = (row.text for read in READERS.values() for row in read())
    seen = overlapping([text for text, _ in examples], open_texts)
    return [example for example, is_seen in zip(examples, seen, strict=True) if not is_seen]


def _twitch(part: Part) -> Examples:
    return _split(_twitch_unseen(require("twitch", "ElectraBERT-base/data/train.tsv")), part, test_fifths=2)


def _mr(part: Part) -> Examples:
    lines = read_file("mr", "data/rt-polarity.all", "latin-1").texts
    return [(line[2:].strip(), "positive" if line[0] == "1" else "negative") for line in lines]


def _ag_news(part: Part) -> Examples:
    """MixText's paper reads the summary and not the title."""
    names = require("ag_news", "data/ag_news_csv/classes.txt").read_text(encoding="utf-8").split()
    with require("ag_news", "data/ag_news_csv/test.csv").open(encoding="utf-8", newline="") as file:
        rows = [(text.replace("\\", " "), names[int(number) - 1]) for number, _, text in csv.reader(file)]
    examples = sorted(rows, key=_draw)
    return examples[:AG_NEWS_TEST_ROWS] if part == "test" else examples[-AG_NEWS_POOL_ROWS:]


def _tweeteval(part: Part) -> Examples:
    texts, labels = (
        require("tweeteval", f"datasets/offensive/{part}_{name}.txt")
        .read_text(encoding="utf-8")
        .split("\n")[:-1]
        for name in ("text", "labels")
    )
    return _bad_or_clean(list(zip(texts, labels, strict=True)), "0")


@dataclass
class Task:
    """Each part is read on first use, so a missing file matters only where it is needed."""

    name: str
    examples: Callable[[Part], Examples] | None
    raw_text: Callable[[], list[Table]] = list
    has_test: bool = True

    @cached_property
    def train(self) -> Table:
        return self._labelled("train")

    @cached_property
    def test(self) -> Table | None:
        return self._labelled("test") if self.has_test else None

    @cached_property
    def unlabeled(self) -> list[Table]:
        return self.raw_text()

    def _labelled(self, part: Part) -> Table:
        if self.examples is None:
            raise KohateError(f"'{self.name}' has no labels. Use it with --unlabeled.")
        examples = self.examples(part)
        arrow = pa.table({"text": [text for text, _ in examples], "label": [label for _, label in examples]})
        return replace(read_table(arrow, DataSettings()), name=f"{self.name} ({part})")


_TASKS: dict[str, Callable[[str], Task]] = {
    "beep": partial(Task, examples=_beep, raw_text=beep_unlabeled),
    "badclean": partial(Task, examples=_badclean, raw_text=beep_unlabeled),
    "unsmile": partial(Task, examples=_unsmile, raw_text=beep_unlabeled),
    "unsmile-binary": partial(Task, examples=_unsmile_binary),
    "mr": partial(Task, examples=_mr, has_test=False),
    "kodoli": partial(Task, examples=_kodoli),
    "kmhas": partial(Task, examples=_kmhas),
    "kmhas-split": partial(Task, examples=_kmhas_split),
    "twitch": partial(Task, examples=_twitch),
    "ag_news": partial(Task, examples=_ag_news),
    "tweeteval": partial(Task, examples=_tweeteval),
    "nsmc": partial(Task, examples=None, raw_text=nsmc_reviews, has_test=False),
}
TASKS = tuple(_TASKS)


def load_task(name: str) -> Task:
    """A task whose files are already on disk. Nothing is downloaded."""
    if name not in _TASKS:
        raise KohateError(f"There is no task '{name}'. {nearest_hint(name, TASKS)}")
    return _TASKS[name](name)


def open_source(source: Source, settings: DataSettings, part: Part) -> list[Table]:
    """The tables of a file, or of a task's part. A task that lacks the part gives none."""
    address = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    # A plain folder of the task's name, such as an earlier `--out beep`, is not a corpus.
    if address in TASKS and not Path(address).is_file() and not Path(address, "state.json").is_file():
        tables = getattr(load_task(address), part)
        return tables if part == "unlabeled" else [] if tables is None else [tables]
    if part == "test" and address.startswith(HUB_PREFIX) and ":" not in address.removeprefix(HUB_PREFIX):
        source = f"{address}:test"
    try:
        return [read_table(source, settings)]
    except MissingColumnError as error:
        if part != "unlabeled" or not settings.text_column or address == "-":
            raise
        # --text-column is usually meant for the labelled file, and raw exports come from elsewhere.
        try:
            table = read_table(source, settings.updated({"text_column": None}))
        except MissingColumnError:
            raise error from None
        log.warning(f"{table.name} has no column '{settings.text_column}'. Reading '{table.text_column}'.")
        return [table]
