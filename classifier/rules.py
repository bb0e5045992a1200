"""Phrases to block, review or allow, which take effect with no retraining.

A comment is searched as it was typed, so that a rule can name a web address, and with its disguises undone.
Each form is searched letter by letter, and then for its Hangul alone, which sees through any insertion. One
Aho-Corasick automaton holds all the phrases, so their number hardly matters.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple, Self

import ahocorasick
import regex

from classifier.contrast import contrast_lines
from classifier.decisions.policy import ACTIONS
from classifier.text.alignment import Reading, lower
from classifier.text.letters import unstyled, with_syllables
from classifier.text.markup import unescaped
from classifier.text.normalise import undisguise
from classifier.text.readings import is_inside_word
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.hangul import duplicate_key, nfc
from kohate_core.runtime.progress import log

if TYPE_CHECKING:
    import pandas

type RulesSource = Rules | str | os.PathLike[str] | Mapping[str, str] | pandas.DataFrame
LONGEST_PHRASE = 200
# A shorter phrase turns up by chance where two words meet, as 시발 does in 역시!발표.
DISTINCTIVE_LETTERS = 3
# A blocked phrase that fires on this many of the bundled harmless sentences is pointed out.
MANY_SENTENCES = 3
MOST_WARNINGS = 10

_UNSEEN = regex.compile(r"[\p{Mark}\p{Default_Ignorable_Code_Point}]")
_SPACE = regex.compile(r"\s")
_EVERYTHING = regex.compile(r"\S+")
# Laughter and tears are passed over, as in 뿌꾸ㅋ빵.
_HANGUL = regex.compile("[가-힣ㄱ-ㅊㅌㅍ]+")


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

    def fits(self, text: str, places: list[int]) -> bool:
        """Whether the phrase's letters at these places of `text` are the phrase, and not an accident."""
        start, end = places[0], places[-1] + 1
        before, after = text[start - 1 : start], text[end : end + 1]
        # Korean joins particles and prefixes to a word, but `ass` is no part of `class`.
        if _is_latin(before, text[start]) or _is_latin(text[end - 1], after):
            return False
        # 개 같은 is not in 날개 같은.
        if len(self.words) > 1 and before.isalpha():
            return False
        own_spaces = set(accumulate(map(len, self.words)))
        gaps = [
            text[a + 1 : b] for number, (a, b) in enumerate(pairwise(places), 1) if number not in own_spaces
        ]
        is_distinctive, begins_word = len(places) >= DISTINCTIVE_LETTERS, not before.isalnum()
        if any(map(_SPACE.search, gaps)):
            # 뿌 꾸 빵들아 is spaced out letter by letter, and 다시 발표 is two words.
            return all(gaps) and is_distinctive and begins_word
        return not any(gaps) or is_distinctive or begins_word


def _is_latin(left: str, right: str) -> bool:
    """Whether two neighbouring characters are inside one Latin word, or one number."""
    pair = left + right
    return len(pair) == 2 and pair.isascii() and (pair.isalpha() or pair.isdigit())


def _as_seen(text: str) -> str:
    """In lower case, with no invisible characters, and no combining marks such as a strike-through."""
    return lower(nfc(_UNSEEN.sub("", nfc(text))))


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
        """`source` is a file or data frame with the columns `phrase` and `action`, or a dict.

        A text file with one phrase a line sends each to review.
        """
        if isinstance(source, Rules):
            return source
        return cls(source) if isinstance(source, Mapping) else cls._read(source)

    @classmethod
    def _read(cls, source: str | os.PathLike[str] | pandas.DataFrame) -> Self:
        from classifier.rule_tables import RuleTable

        rules, table = cls({}), RuleTable(source)
        for number, (phrase, action) in enumerate(table.rows):
            try:
                table.check(phrase)
                rules._add(phrase, action)
            except KohateError as error:
                raise KohateError(f"{table.place(number)}: {error}") from None
        rules._automaton.make_automaton()
        rules._warn_of_ordinary_words(table.name)
        return rules

    def _warn_of_ordinary_words(self, name: str) -> None:
        found = defaultdict(list)
        for sentence in contrast_lines("harmless") + contrast_lines("lookalikes") if self._count else ():
            for start, end, rule in self._search(lower(sentence)):
                if rule.action == "block":
                    found[rule.phrase].append(_with_context(sentence, start, end))
        common = [(phrase, examples) for phrase, examples in found.items() if len(examples) >= MANY_SENTENCES]
        for phrase, examples in sorted(common, key=lambda pair: -len(pair[1]))[:MOST_WARNINGS]:
            shown = ", ".join(map(repr, list(dict.fromkeys(examples))[:3]))
            log.warning(
                f"{name}: '{phrase}' also blocks ordinary text, such as {shown}. "
                "Make it a `review` rule, or add `allow` rules for the longer phrases."
            )

    def _add(self, phrase: str, action: str) -> None:
        if isinstance(phrase, str) and len(phrase) > LONGEST_PHRASE:
            raise KohateError(f"A phrase has {len(phrase):,} characters. The limit is {LONGEST_PHRASE}.")
        if not isinstance(phrase, str) or not (words := _as_seen(phrase).split()):
            raise KohateError(f"A phrase must be visible text, and not empty. This one is {phrase!r}.")
        rule = _Rule(phrase.strip(), duplicate_key(str(action)), words)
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
        for plain in _forms(text) if self._count else ():
            reading, hits = Reading(source, plain), list(self._search(plain))
            found += [RuleMatch(rule.phrase, rule.action, *reading.in_source(a, b)) for a, b, rule in hits]
            if hidden := _excused(plain, [(a, b) for a, b, rule in hits if rule.action == "allow"]):
                visible = _overlaid(visible, source, reading.blanked(hidden))
        # One form may show an allowed phrase where another shows only the blocked phrase inside it.
        fired = (
            match for match in found if match.action == "allow" or visible[match.start : match.end].strip()
        )
        matches, ends = [], dict[str, int]()
        for match in sorted(fired, key=lambda match: (-ACTIONS.index(match.action), match.start, match.end)):
            # Several forms find the same phrase in the same place.
            if match.start >= ends.get(match.phrase, 0):
                matches.append(match)
                ends[match.phrase] = match.end
        return Ruling(visible, matches)

    def _search(self, text: str) -> Iterator[tuple[int, int, _Rule]]:
        """The places of the phrases in `text`, less those inside an allowed phrase."""
        hits = list(self._hits(text, _EVERYTHING))
        # An allowed phrase would excuse whatever was inserted into it.
        hits += [hit for hit in self._hits(text, _HANGUL) if hit[2].action != "allow"]
        allowed_until = 0
        for start, end, rule in sorted(hits, key=lambda hit: (hit[0], -hit[1], hit[2].action)):
            if end > allowed_until:
                allowed_until = end if rule.action == "allow" else allowed_until
                yield start, end, rule

    def _hits(self, text: str, letters: regex.Pattern[str]) -> Iterator[tuple[int, int, _Rule]]:
        if endings := list(self._automaton.iter("".join(letters.findall(text)))):
            places = [place for run in letters.finditer(text) for place in range(*run.span())]
            for last, rules in endings:
                own = places[last + 1 - sum(map(len, rules[0].words)) : last + 1]
                yield from ((own[0], own[-1] + 1, rule) for rule in rules if rule.fits(text, own))


def _forms(text: str) -> list[str]:
    """As typed; with its syllables put together, inside markup too; and as a model reads it."""
    typed = _as_seen(text)
    spelt = with_syllables(unstyled(_UNSEEN.sub("", nfc(unescaped(text)))))
    return list(dict.fromkeys([typed, lower(spelt), _as_seen(undisguise(text))]))


def _excused(text: str, allowed: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """What to hide of the allowed phrases, so that an insult which overlaps one stays whole.

    A phrase must begin a word, unlike 신고 in 병신고딩. Where its word goes on, as 해병 does in
    해병신아, its last letter stays.
    """
    return [
        (start, end - is_inside_word(text, end)) for start, end in allowed if not is_inside_word(text, start)
    ]


def _with_context(sentence: str, start: int, end: int) -> str:
    """The words that hold `sentence[start:end]`, and the next."""
    first = sentence.rfind(" ", 0, start) + 1
    return " ".join(sentence[first:].split()[: len(sentence[first:end].split()) + 1])


def _overlaid(visible: str, source: str, blanked: str) -> str:
    """`visible`, with the changes that turned the lower-case `source` into `blanked`."""
    return "".join(
        kept if old == new else new for kept, old, new in zip(visible, source, blanked, strict=True)
    )
