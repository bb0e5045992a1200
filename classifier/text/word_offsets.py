"""The words of a raw text, each with its place and its plain spelling. A disguised word is kept whole."""

from collections.abc import Callable
from typing import NamedTuple

import regex

from classifier.text.alignment import Reading
from classifier.text.readings import letters_alone
from classifier.text.sentences import ends_sentence

_LETTER = r"(?:[가-힣ㄱ-ㅣ\u1100-\u11ff]|&\#(?:[45]\d{4}|x[a-d]\w{3});)"
_TAG = r"</?[a-z][a-z0-9]*(?:\ [\ -;=?-~]{0,300})?/?>"
_BREAK = r"</?(?:br|p|div|li|td)\b"
_INSERTION = rf"(?:(?!{_BREAK})(?:{_TAG}|(?!{_LETTER})[^\ \t\r\n\xa0\u3000])){{1,40}}+"
# Punctuation parts 싫다..진짜, and not 시..발.
_BETWEEN_WORDS = rf"(?<=[가-힣]{{2}})(?!{_TAG})[\p{{P}}~][!-~\p{{P}}]{{0,40}}+[가-힣]{{2}}"
_WORD = regex.compile(
    rf"""{_TAG}|https?://[!-;=?-~]+|&[a-z]+;|(?P<word>
    # Letters with spaces between them: 멍 청 아.
    (?![이그저너야]\ )[가-힣ㄱ-ㅎ](?:\ [가-힣ㄱ-ㅎ](?!\n?[가-힣ㄱ-ㅣ])){{1,7}}
    # A number, or a look-alike before a vowel: 10년, 7ㅐ. A line break after one letter: 병⏎신.
    |(?:\d{{1,4}}|[!-~]{{1,2}}(?=[ㅏ-ㅣ])|[가-힣]\r?\n)?{_LETTER}
    (?:(?:(?!{_BETWEEN_WORDS}){_INSERTION})?{_LETTER}){{0,39}}
    (?:(?<=[ㄱ-ㅎ])[lIr1]\b)?\p{{M}}*
    |(?:(?!{_LETTER})[\w\p{{So}}\p{{Sk}}--[\^`]]){{1,40}})""",
    regex.VERBOSE | regex.IGNORECASE | regex.V1,
)
_SENTENCE_END = regex.compile(rf"[.!?~…\n\]\"]|{_BREAK}", regex.IGNORECASE)
# Those that seldom end a noun. 이 and 도 often do, as in 멍청이.
_PARTICLE = regex.compile(
    "(?<=[가-힣]{2})(?:들[이아도]|들?(?:[은는을를가의]|에게|한테|라고|말고|같[은아다])|들)$"
)
_SYLLABLES = regex.compile("[가-힣]+")


class Word(NamedTuple):
    start: int
    typed: str
    plain: str

    @property
    def end(self) -> int:
        return self.start + len(self.typed)

    @property
    def stem_length(self) -> int:
        """The length of `plain` without its particle."""
        return len(_PARTICLE.sub("", self.plain))

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        """The place in the whole text of `plain[start:end]`."""
        first, last = Reading(self.typed, self.plain).in_source(start, end)
        return self.start + (first if start else 0), self.start + last if end < len(self.plain) else self.end


def words_of(text: str, normalise: Callable[[str], str]) -> list[Word]:
    """Tags and addresses are no words, but any Hangul inside them is."""
    words = []
    for match in _WORD.finditer(text):
        if (typed := match["word"]) and (plain := _plain(typed, normalise)):
            words.append(Word(match.start(), typed, plain))
    # Where nothing else is left to blame, the punctuation is.
    return words or [Word(match.start(), match[0], match[0]) for match in regex.finditer(r"\S{1,40}", text)]


def _plain(typed: str, normalise: Callable[[str], str]) -> str:
    if _SYLLABLES.fullmatch(typed):
        return typed
    plain = normalise(typed.replace("\n", ""))
    if _SYLLABLES.fullmatch(plain) or not (letters := letters_alone(typed.replace("\n", ""))):
        return plain
    return normalise(letters)


def in_sentences(text: str, words: list[Word], most: int) -> list[list[Word]]:
    """The words of `text` as sentences of at most `most` words."""
    sentences: list[list[Word]] = []
    for word in words:
        last = sentences[-1][-1] if sentences else None
        if (
            last is None
            or len(sentences[-1]) == most
            # One word more, as in 칼 들고 간다 기다려, is no sentence of its own.
            or (ends_sentence(last.plain) and word is not words[-1])
            or _SENTENCE_END.search(text, last.end, word.start)
        ):
            sentences.append([])
        sentences[-1].append(word)
    return sentences
