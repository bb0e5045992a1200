"""Words that have become frequent among flagged comments, such as a new slur or the target of a raid."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import bdtrc

from kohate.evaluation.groups import Column

RECENT_SHARE = 0.25
MOST_RECENT_DAYS = 7
FEWEST_COMMENTS = 5
LEAST_RISE = 3
FALSE_ALARM_CHANCE = 0.01
"""Shared among all the words that are tested, since among thousands some rise by luck."""
SAME_COMMENTS = 0.8
MOST_WORDS = 15
_WORD = re.compile(r"[^\W\d_]{2,}")
LONGEST_STEM = 8


def recent_rows(days: Column | None, rows: int) -> tuple[np.ndarray, np.ndarray, str | None]:
    """Which rows are recent, which are earlier, and the first recent day.

    The last quarter of the days is recent, up to a week. Without two days, the file's order stands for time.
    """
    distinct = sorted(set(days.values) - {""}) if days else []
    if days is None or len(distinct) < 2:
        recent = np.arange(rows) >= (1 - RECENT_SHARE) * rows
        return recent, ~recent, None
    since = distinct[-int(np.clip(RECENT_SHARE * len(distinct), 1, MOST_RECENT_DAYS))]
    values = np.array(days.values)
    return values >= since, (values < since) & (values != ""), since


def rising_words(recent: Sequence[str], earlier: Sequence[str]) -> list[dict[str, Any]]:
    """Words that a much larger share of the `recent` comments holds than of the `earlier`, surest first.

    Each comes with its two counts, and with the index in `recent` of an `example`.
    """
    if not recent or not earlier:
        return []
    rows_of = defaultdict(list)
    for row, text in enumerate(recent):
        for stem in _stems(text):
            rows_of[stem].append(row)
    before = {stem: 0 for stem, rows in rows_of.items() if len(rows) >= FEWEST_COMMENTS}
    for text in earlier:
        for stem in _stems(text) & before.keys():
            before[stem] += 1

    # If a word were as common as ever, each of its comments would be recent with this probability.
    expected = len(recent) / (len(recent) + len(earlier))
    risen = []
    for stem, old in before.items():
        new = len(rows_of[stem])
        chance = bdtrc(new - 1, new + old, expected)
        if new / len(recent) >= LEAST_RISE * old / len(earlier) and chance * len(before) < FALSE_ALARM_CHANCE:
            risen.append((chance, -new, -len(stem), stem))

    # A word's shorter stems, and the other words of a pasted comment, would only repeat a finding.
    words: list[dict[str, Any]] = []
    covered: set[int] = set()
    for *_, stem in sorted(risen):
        rows = rows_of[stem]
        if len(words) < MOST_WORDS and len(covered.intersection(rows)) < SAME_COMMENTS * len(rows):
            shortest = min(rows, key=lambda row: len(recent[row]))
            words.append({"word": stem, "recent": len(rows), "earlier": before[stem], "example": shortest})
            covered.update(rows)
    return words


def _stems(text: str) -> set[str]:
    """The beginnings of each word, since Korean adds particles and endings with no space."""
    words = _WORD.findall(text.lower())
    return {word[:end] for word in words for end in range(2, min(len(word), LONGEST_STEM) + 1)}
