"""What the starter's filter learns from: the open labels, and the contrast sentences."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from classifier.contrast import contrast_lines, group_names, group_sentences
from classifier.text.normalise import NORMALISERS, Normalisation
from kohate.data.open_sets import Row
from kohate_core.storage.bundle import bundled
from scripts.starter.open_text import fingerprint

NORMALISATION: Normalisation = "undisguise-2"
normalise = NORMALISERS[NORMALISATION]
# The sets' labels mean different things, so each keeps an output of its own beside `bad`.
SIDE_OUTPUTS = (
    "beep_offensive",
    "beep_hate",
    "beep_bias",
    "beep_gender_bias",
    "kodoli_likely_offensive",
    "kodoli_offensive",
    "kodoli_swearing",
    "curse_swearing",
    "zizun_malicious",
    "kosbi_unsafe",
    "kote_anger",
    "kote_contempt",
    "kote_hatred",
)
OUTPUTS = ("bad", *SIDE_OUTPUTS)
# How far each of a row's labels goes towards `bad`. Rudeness alone is half way, and hate is all of it.
BADNESS = {
    "beep_offensive": 0.45,
    "beep_hate": 0.45,
    "beep_bias": 0.1,
    "kodoli_likely_offensive": 0.45,
    "kodoli_offensive": 0.3,
    "kodoli_swearing": 0.25,
    "curse_swearing": 1.0,
    "zizun_malicious": 0.9,
    "kosbi_unsafe": 0.4,
}
EVERYDAY_ROWS = 4000
FILLS_OF_A_FRAME, FILLS_OF_A_HOSTILE_FRAME = 6, 8
USES_OF_AN_INSULT, USES_OF_A_LOOKALIKE = 4, 8
READINGS = 2
LONGEST = 200


@dataclass(frozen=True)
class Lessons:
    texts: list[str]
    """Normalised."""
    targets: np.ndarray
    """`[texts, OUTPUTS]` probabilities, with NaN where a row's set does not say."""

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        barred = _check_sentences()
        kept = [row for row in rows if fingerprint(row.text) not in barred]
        targets = [[row.labels.get(name, np.nan) for name in OUTPUTS] for row in kept]
        return cls([normalise(row.text)[:LONGEST] for row in kept], np.array(targets, dtype=np.float32))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.texts + other.texts, np.vstack([self.targets, other.targets]))


def _check_sentences() -> set[str]:
    """Every line of the report's checks and of the sample, which the filter must never train on."""
    files = chain(*(bundled(folder).iterdir() for folder in ("checks", "sample")))
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    return {fingerprint(text) for line in lines for text in (line, line.rpartition(",")[0])}


def open_labels(sources: dict[str, list[Row]]) -> Iterator[Row]:
    for text, labels in chain(*sources.values()):
        if labels.keys() & BADNESS.keys():
            labels = labels | {"bad": sum(BADNESS.get(name, 0) * value for name, value in labels.items())}
        if labels:
            yield Row(text, labels)
    everyday = random.Random(0).sample(sources["chatbot"] + sources["3i4k"], EVERYDAY_ROWS)
    yield from (Row(row.text, {"bad": 0.0}) for row in everyday)


def contrast_rows(sources: dict[str, list[Row]], seed: int) -> Iterator[Row]:
    """Another seed puts other groups in the frames, and the insults in other comments."""
    chance = random.Random(seed)
    hosts = [
        row.text
        for row in chain(*sources.values())
        if row.labels and not any(row.labels.values()) and len(row.text) < 45
    ]

    def dropped_into_a_comment(word: str) -> str:
        words = chance.choice(hosts).split()
        place = chance.randrange(len(words) + 1)
        particle = chance.choice(["", "", "", "들", "들은", "도", "들이"])
        return " ".join([*words[:place], word + particle, *words[place:]])

    insults, lookalikes = contrast_lines("insults"), contrast_lines("lookalikes")
    mentions = [
        *group_sentences(False, FILLS_OF_A_FRAME * len(contrast_lines("harmless_frames")), seed),
        *group_names(),
        # Without these, any word out of its place would be a sign of abuse.
        *map(dropped_into_a_comment, group_names() * USES_OF_AN_INSULT),
        *(dropped_into_a_comment(chance.choice(chance.choice(hosts).split())) for _ in insults * 2),
    ]
    harmless = contrast_lines("harmless") * READINGS
    hostile = [
        *group_sentences(True, FILLS_OF_A_HOSTILE_FRAME * len(contrast_lines("hostile_frames")), seed),
        *contrast_lines("abusive") * READINGS,
        *insults,
        *map(dropped_into_a_comment, insults * USES_OF_AN_INSULT),
        # An innocent word must not excuse an insult beside it.
        *(" ".join(chance.sample([word, chance.choice(insults)], 2)) for word in lookalikes),
    ]
    no_swearing = {"bad": 0.08, "curse_swearing": 0.0, "kodoli_swearing": 0.0}
    for text in [*lookalikes, *map(dropped_into_a_comment, lookalikes * USES_OF_A_LOOKALIKE)]:
        yield Row(text, no_swearing)
    # A lower target for the mentions would make a group's name a sign of innocence.
    for texts, target in (harmless, 0.01), (mentions, 0.12), (hostile, 0.99):
        yield from (Row(text, {"bad": target}) for text in texts)
