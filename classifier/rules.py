"""Phrases to block, review or allow, which take effect with no retraining.

A comment is searched twice: as it was typed, so that a rule can name a web address, and with its disguises
undone. One Aho-Corasick automaton holds all the phrases, so their number hardly matters.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, Self

import ahocorasick

from classifier.decisions.policy import ACTIONS
from classifier.text.alignment import Reading, lower
from classifier.text.normalise import undisguise
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.hangul import duplicate_key, nfc

if TYPE_CHECKING:
    import pandas

type RulesSource = "Rules" | str | os.PathLike[str] | Mapping[str, str] | "pandas.DataFrame"
LONGEST_PHRASE = 200


@dataclass(frozen=True)
class RuleMatch:
    phrase: str
    """As the rules spell it."""
    action: str
    start: int
    end: int
    """Code points of the source text."""


class Ruling(NamedTuple):
    visible: str
    """What the model may read: the text, with spaces in place of its allowed phrases."""
    matches: list[RuleMatch]
    """Those that block, then those that ask for review, then those that allow."""


class _Rule(NamedTuple):
    phrase: str
    action: str
    words: list[str]

    def fits(self, text: str, start: int, end: int) -> bool:
        """Whether `text[start:end]`, which has the phrase's letters, is the phrase and not an accident."""
        before, after = text[start - 1 : start], text[end : end + 1]
        # Korean joins particles and prefixes to a word, but `ass` is no part of `class`.
        if _is_latin(before, text[start]) or _is_latin(text[end - 1], after):
            return False
        # 개 같은 is not in 날개 같은.
        if len(self.words) > 1 and before.isalpha():
            return False
        # The text may leave out the phrase's spaces. It may not add any: 시발 is not in 다시 발표.
        return _word_ends(text[start:end].split()) <= _word_ends(self.words)


def _is_latin(left: str, right: str) -> bool:
    """Whether two neighbouring characters are inside one Latin word, or one number."""
    pair = left + right
    return len(pair) == 2 and pair.isascii() and (pair.isalpha() or pair.isdigit())


def _word_ends(words: list[str]) -> set[int]:
    return set(accumulate(map(len, words)))


class Rules:
    """`phrases` maps each phrase to `block`, `review` or `allow`. Phrases are text, never patterns."""

    def __init__(self, phrases: Mapping[str, str]) -> None:
        self._automaton = ahocorasick.Automaton()
        self._count = 0
        for phrase, action in phrases.items():
            self._add(phrase, action)
        self._automaton.make_automaton()

    @classmethod
    def load(cls, source: RulesSource) -> Rules:
        """`source` is a file or data frame with the columns `phrase` and `action`, or a dict."""
        if isinstance(source, Rules):
            return source
        return cls(source) if isinstance(source, Mapping) else cls._read(source)

    @classmethod
    def _read(cls, source: str | os.PathLike[str] | pandas.DataFrame) -> Self:
        from kohate_core.corpus import DataSettings, read_table
        from kohate_core.corpus.cells import column_text
        from kohate_core.corpus.columns import MissingColumnError

        hint = "Rules are a table with the columns `phrase` and `action`."
        try:
            table = read_table(source, DataSettings(text_column="phrase"))
        except MissingColumnError:
            raise KohateError(f"The rules have no column `phrase`. {hint}") from None
        column = next((name for name in table.columns if name.lower() == "action"), None)
        if column is None:
            raise KohateError(f"{table.name} has no column `action`. {hint}")
        rules = cls({})
        actions = column_text(table.arrow[column]).to_pylist()
        for number, (phrase, action) in enumerate(zip(table.texts, actions, strict=True), 1):
            try:
                rules._add(phrase, action)
            except KohateError as error:
                raise KohateError(f"{table.name}, rule {number}: {error}") from None
        rules._automaton.make_automaton()
        return rules

    def _add(self, phrase: str, action: str) -> None:
        if not isinstance(phrase, str) or not duplicate_key(phrase):
            raise KohateError(f"A phrase must be text, and not empty. This one is {phrase!r}.")
        if len(phrase) > LONGEST_PHRASE:
            raise KohateError(f"A phrase has {len(phrase):,} characters. The limit is {LONGEST_PHRASE}.")
        rule = _Rule(phrase.strip(), str(action).strip().lower(), lower(nfc(phrase)).split())
        if rule.action not in ACTIONS:
            raise KohateError(f"'{phrase}' has the action '{action}'. {nearest_hint(rule.action, ACTIONS)}")
        letters = "".join(rule.words)
        alike = self._automaton.get(letters, [])
        same = next((other for other in alike if other.words == rule.words), None)
        if same is None:
            self._automaton.add_word(letters, [*alike, rule])
            self._count += 1
        elif same.action != rule.action:
            raise KohateError(f"'{phrase}' is both {same.action} and {rule.action}. Keep one of the two.")

    def __len__(self) -> int:
        return self._count

    def apply(self, text: str) -> Ruling:
        """The rules that fire on `text`. A phrase inside a longer, allowed phrase does not fire."""
        source, visible = lower(text), text
        found: list[RuleMatch] = []
        for plain in dict.fromkeys([lower(nfc(text)), lower(undisguise(text))]) if self._count else ():
            reading, hits = Reading(source, plain), list(self._search(plain))
            allowed = [(start, end) for start, end, rule in hits if rule.action == "allow"]
            found += [RuleMatch(rule.phrase, rule.action, *reading.in_source(a, b)) for a, b, rule in hits]
            if allowed:
                visible = _overlaid(visible, source, reading.blanked(allowed))
        # One reading may show an allowed phrase where the other shows only the blocked phrase inside it.
        matches = {
            (match.phrase, match.end): match
            for match in reversed(found)
            if match.action == "allow" or visible[match.start : match.end].strip()
        }
        return Ruling(visible, sorted(matches.values(), key=lambda m: (-ACTIONS.index(m.action), m.start)))

    def _search(self, text: str) -> Iterator[tuple[int, int, _Rule]]:
        """The places of the phrases in `text`, less those inside an allowed phrase."""
        endings = list(self._automaton.iter("".join(text.split())))
        places = [place for place, letter in enumerate(text) if not letter.isspace()] if endings else []
        hits = [
            (places[last + 1 - sum(map(len, rule.words))], places[last] + 1, rule)
            for last, rules in endings
            for rule in rules
        ]
        allowed_until = 0
        for start, end, rule in sorted(hits, key=lambda hit: (hit[0], -hit[1], hit[2].action)):
            if end > allowed_until and rule.fits(text, start, end):
                allowed_until = end if rule.action == "allow" else allowed_until
                yield start, end, rule


def _overlaid(visible: str, source: str, blanked: str) -> str:
    """`visible`, with the changes that turned the lower-case `source` into `blanked`."""
    return "".join(
        kept if old == new else new for kept, old, new in zip(visible, source, blanked, strict=True)
    )
