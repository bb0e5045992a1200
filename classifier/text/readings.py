"""The second reading of a comment: its Hangul letters alone.

A list of markup and disguises never ends, and whatever the normaliser strips is a place to hide. So a model
also reads every Hangul letter of the source, markup included, with nothing in between.
"""

import re

import regex

from classifier.text.letters import unstyled
from classifier.text.markup import strip_markup, unescaped
from kohate_core.hangul import nfc

HANGUL = "가-힣ㄱ-ㅣ"
# Between two syllables, laughter and tears are insertions like any other: 병ㅋ신.
_FILLERS = "ㅋㅎㅠㅜㅡㅣ"
_GAP = re.compile(f"[^{HANGUL}]{{2,}}|[^{HANGUL} ]|(?<=[가-힣])[{_FILLERS}]++(?=[가-힣])")
_NOT_PLAIN = re.compile(f"[^{HANGUL} ]|[가-힣][{_FILLERS}]++[가-힣]")
_TWO_LETTERS = re.compile(f"[{HANGUL}]{{2}}")
_FIELD_END = re.compile(r'[\t\r\n.!?…:|()\[\]{}<>"]')
_PUNCTUATION = re.compile("[!-/:-@[-`{-~·・]")
# Narrow and invisible spaces are left out, since they hide inside words.
_SPACE = re.compile("[ \t\r\n\xa0\u3000]")
_COMBINING_MARKS = regex.compile(r"\p{Mark}+")
_SHORT_WORD = re.compile(r'(?<![^\s(\[="])[0-9A-Za-z]{1,6} ?\Z')
# How far from a place `is_inside_word` looks for the nearest two syllables.
NEARBY = 30
_NEAREST = re.compile(rf"[^가-힣\s]{{0,{NEARBY}}}[가-힣]{{1,2}}")


def letters_alone(text: str) -> str:
    """The text's Hangul, with a line for each field, such as the name and the message of a chat log.

    What is not a letter is dropped inside a word, and is a space elsewhere.
    """
    if not _NOT_PLAIN.search(text):
        return text
    text = unstyled(nfc(_COMBINING_MARKS.sub("", unescaped(text))))
    return _GAP.sub(_in_place_of, text).strip()


def is_inside_word(text: str, place: int) -> bool:
    """Whether the second reading joins the Hangul before `place` to the Hangul from there on."""
    left, right = _NEAREST.match(text[max(0, place - NEARBY) : place][::-1]), _NEAREST.match(text, place)
    if not left or not right:
        return False
    return len(letters_alone(left[0][::-1] + right[0]).split()) == 1


def _in_place_of(gap: re.Match[str]) -> str:
    text, (start, end) = gap.string, gap.span()
    if end == len(text):
        return ""
    # The brackets of a tag that holds no Hangul part nothing, as in <b>배송</b>이.
    marks = strip_markup(gap[0])
    # Punctuation with two letters on each side is between words: 서울시/발표, but not 시/발.
    is_between_words = start >= 2 and _TWO_LETTERS.match(text, start - 2) and _TWO_LETTERS.match(text, end)
    if is_between_words and _FIELD_END.search(marks):
        space = "\n"
    else:
        space = " " if _SPACE.search(marks) or (is_between_words and _PUNCTUATION.search(marks)) else ""
    # A short number or Latin word just before Hangul stays. Without it 2018년 would be an insult, and
    # a site's own taunt may be a number.
    word = _SHORT_WORD.search(text, start, end)
    return space + word[0] if word else space
