"""What the starter learns from: the open sets' labels, the category labels, and the contrast sentences."""

import csv
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import numpy as np
import xxhash

from classifier.categories import CATEGORY_OUTPUTS, TARGETS
from classifier.contrast import contrast_lines, filled
from kohate.data.open_sets import Row
from kohate_core.storage.bundle import bundled
from scripts.starter.open_text import fingerprint

Sources = dict[str, list[Row]]
# How far each of a set's labels goes towards `bad`. Rudeness alone is half way, and hate is all of it.
BADNESS = {
    "beep_offensive": 0.45,
    "beep_hate": 0.45,
    "beep_bias": 0.1,
    "kodoli_likely_offensive": 0.45,
    "kodoli_offensive": 0.3,
    "kodoli_swearing": 0.25,
    "curse_swearing": 1.0,
    "zizun_malicious": 0.9,
}
HARMLESS = dict.fromkeys(("bad", *CATEGORY_OUTPUTS), 0.0)
TARGET_OF_GROUP = {"body": "looks", "migration": "origin"}
EVERYDAY_ROWS, COMMON_WORDS = 4000, 3000
FILLS_OF_A_FRAME, USES_OF_A_WORD = 3, 4


def text_digest(text: str) -> str:
    """The key of `labels/categories.csv`. `text` is in NFC, with single spaces."""
    return xxhash.xxh3_64_hexdigest(text.encode())


@cache
def category_labels() -> dict[str, dict[str, float]]:
    with bundled("labels/categories.csv").open(encoding="utf-8", newline="") as stream:
        return {
            row["digest"]: HARMLESS | dict.fromkeys(row["labels"].split(), 1.0)
            for row in csv.DictReader(stream)
        }


def open_labels(sources: Sources) -> Iterator[Row]:
    """Where a set's own labels and the model's both give a verdict, each counts for half."""
    for text, own in chain(*sources.values()):
        labels = dict(category_labels().get(text_digest(text), {}))
        if own.keys() & BADNESS.keys():
            verdict = sum(BADNESS.get(name, 0) * value for name, value in own.items())
            labels["bad"] = (verdict + labels.get("bad", verdict)) / 2
        if labels:
            yield Row(text, labels)
    everyday = random.Random(0).sample(sources["chatbot"] + sources["3i4k"], EVERYDAY_ROWS)
    yield from (Row(row.text, HARMLESS) for row in everyday)


def contrast_rows(sources: Sources) -> dict[str, list[Row]]:
    """By their kind. Single words are dropped into real harmless comments."""
    chance = random.Random(0)
    harmless = [row for row in open_labels(sources) if not row.labels["bad"]]
    hosts = [row.text for row in harmless if len(row.text) < 45]
    with bundled("contrast/groups.csv").open(encoding="utf-8", newline="") as stream:
        groups = list(csv.DictReader(stream))

    def labelled(line: str) -> Row:
        return Row(line, category_labels().get(text_digest(line), {"bad": 1.0}))

    def in_comments(rows: Iterable[Row]) -> Iterator[Row]:
        for word, labels in rows:
            yield Row(word, labels)
            for host in map(str.split, chance.sample(hosts, USES_OF_A_WORD)):
                host.insert(chance.randrange(len(host) + 1), word + chance.choice(["", "", "", "들", "도"]))
                yield Row(" ".join(host), labels)

    def about_groups(frames: str) -> Iterator[tuple[str, dict[str, float]]]:
        """Each sentence, and its labels if it is hostile."""
        for frame in contrast_lines(frames):
            for group in chance.sample(groups, FILLS_OF_A_FRAME):
                target = TARGET_OF_GROUP.get(group["category"], group["category"])
                labels = {"bad": 1.0, "hate": 1.0} | {name: float(name == target) for name in TARGETS}
                yield filled(frame, group["group"]), labels

    # Without ordinary words beside the insults, any word out of its place would be a sign of abuse.
    ordinary = [Row(chance.choice(host.split()), HARMLESS) for host in chance.sample(hosts, 300)]
    # Chat lines are short, and so are the pieces that sentences and spans are cut into.
    common = Counter(word for host in hosts for word in host.split()).most_common(COMMON_WORDS)
    return {
        "common words": [Row(word, HARMLESS) for word, _ in common],
        # In the open sets, most comments that name a group attack it. The real exceptions count thrice.
        "real mentions": [row for row in harmless if any(group["group"] in row.text for group in groups)] * 2,
        "groups": list(in_comments(Row(group["group"], HARMLESS) for group in groups * 2)),
        "insults": list(in_comments([*map(labelled, contrast_lines("insults")), *ordinary])),
        "lookalikes": list(in_comments(Row(word, HARMLESS) for word in contrast_lines("lookalikes"))),
        "abusive": list(map(labelled, contrast_lines("abusive"))),
        "harmless": [Row(line, HARMLESS) for line in contrast_lines("harmless")],
        "hostile_frames": [Row(*each) for each in about_groups("hostile_frames")],
        "harmless_frames": [Row(text, HARMLESS) for text, _ in about_groups("harmless_frames")],
    }


def without_checks(rows: Iterable[Row]) -> list[Row]:
    """The starter must never train on a line of the report's checks, or of the sample."""
    files = chain(*(bundled(folder).iterdir() for folder in ("checks", "sample")))
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    barred = {fingerprint(text) for line in lines for text in (line, line.rpartition(",")[0])} - {""}
    return [row for row in rows if fingerprint(row.text) not in barred]


def targets_of(rows: list[Row]) -> np.ndarray:
    """`[rows, outputs]`: bad, clean and the categories, with NaN where a row does not say."""
    known = np.array([[row.labels.get(name, np.nan) for name in HARMLESS] for row in rows], dtype=np.float32)
    return np.insert(known, 1, 1 - known[:, 0], axis=1)
