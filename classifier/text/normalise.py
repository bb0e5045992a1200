"""Undo the disguises that can be undone safely, before any classifier reads a text.

A saved model names its normalisation. To change a rule, add a new name and keep the old one.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import Literal

from kohate_core.hangul import INVISIBLE, nfc

Normalisation = Literal["undisguise-1", "nfc"]

INITIALS = "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ"
VOWELS = "ㅏㅐㅑㅒㅓㅔㅕㅖㅗㅘㅙㅚㅛㅜㅝㅞㅟㅠㅡㅢㅣ"
FINALS = "ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ"
_PAIRS = dict(
    zip(
        "ㅗㅏ ㅗㅐ ㅗㅣ ㅜㅓ ㅜㅔ ㅜㅣ ㅡㅣ ㄱㅅ ㄴㅈ ㄴㅎ ㄹㄱ ㄹㅁ ㄹㅂ ㄹㅌ ㄹㅎ ㅂㅅ".split(),  # noqa: SIM905
        "ㅘㅙㅚㅝㅞㅟㅢㄳㄵㄶㄺㄻㄼㄾㅀㅄ",
        strict=True,
    )
)
_KEYS = str.maketrans(
    "qwertyuiopasdfghjklzxcvbnmQWERTOP", "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡㅃㅉㄸㄲㅆㅒㅖ"
)
_LOOK_ALIKES = str.maketrans("l1I|!rHト卜丨7LE0Oo人入^口己匚", "ㅣㅣㅣㅣㅣㅏㅐㅏㅏㅣㄱㄴㅌㅇㅇㅇㅅㅅㅅㅁㄹㄷ")
_TYPED_JAMO = {unicodedata.normalize("NFKC", jamo): jamo for jamo in INITIALS + VOWELS}

_INVISIBLE = re.compile(f"[{INVISIBLE}\ufe0f]")
_STYLED = re.compile("[\uff01-\uffdc\u2460-\u24ff\u3200-\u327f\U0001d400-\U0001d7ff\u1100-\u1175]")
_LATIN_WORD = re.compile("[A-Za-z]+")
_JAMO = re.compile("[ㄱ-ㅣ]")
_LOOK_ALIKE = re.compile(
    "(?<=[ㄱ-ㅊㅌㅍ])[l1I|rHト卜丨](?![A-Za-z0-9])|(?<![A-Za-z0-9^])[7LE0Oo人入^口己匚](?=[ㅏ-ㅖㅛㅣ])"
)
_SPELT_SYLLABLE = re.compile(
    # ㅋㅋㅠㅠ and ㅅㅂㅡㅡ are laughter and a frown, and no syllable.
    r"(?![ㅋㅎ][ㅠㅜ](?![ㄱ-ㅊ가-힣])|.([ㅠㅜㅡㅗ])\1)"
    rf"([{INITIALS}])(ㅗ[ㅏㅐㅣ]|ㅜ[ㅓㅔㅣ]|ㅡㅣ|[ㅏ-ㅣ])"
    rf"(?:(ㄱㅅ|ㄴ[ㅈㅎ]|ㄹ[ㄱㅁㅂㅌㅎ]|ㅂㅅ|(?!ㅋ|ㅎㅎ)[{FINALS}])(?![ㅏ-ㅣ]))?"
)
_LOOSE_FINAL = re.compile("([가-힣])([ㄴㄹㅁ])(?![ㄱ-ㅣ])")
# A digit before a counter is a number, and a stop after a sentence ending is punctuation.
_INSERTED = re.compile(
    r"(?<=[가-힣ㄱ-ㅎ])(?:\d{1,2}(?![년개명월일시분초살세위등번차회대만천백억원점부화편주층호배인])"
    r"|[@*_^#$%&+=|/\\~·-]|(?<![다요네지까죠냐야고데음함임나라자어아ㅋㅎ])[.,])(?=[가-힣ㄱ-ㅎ])"
)
_SPACED_OUT = re.compile(r"(?<![^ ])[가-힣ㄱ-ㅎ](?: [가-힣ㄱ-ㅎ](?![가-힣ㄱ-ㅣ]))+")
_REPEATS = re.compile(r"(\D)\1{3,}")


def _syllable(match: re.Match[str]) -> str:
    _, initial, vowel, final = match.groups("")
    number = INITIALS.index(initial) * 588 + VOWELS.index(_PAIRS.get(vowel, vowel)) * 28
    return chr(0xAC00 + number + (FINALS.index(_PAIRS.get(final, final)) + 1 if final else 0))


def _with_final(match: re.Match[str]) -> str:
    is_open = (ord(match[1]) - 0xAC00) % 28 == 0
    return chr(ord(match[1]) + FINALS.index(match[2]) + 1) if is_open else match[0]


def _plain(match: re.Match[str]) -> str:
    letters = unicodedata.normalize("NFKC", match[0])
    return _TYPED_JAMO.get(letters, letters)


def _as_typed_in_korean(word: str) -> str | None:
    """What the keys of a Latin word spell on the Korean layout, if that is all everyday syllables."""
    spelt = _SPELT_SYLLABLE.sub(_syllable, word.translate(_KEYS))
    # EUC-KR has two bytes for each of the 2,350 everyday syllables, and eight for the others.
    everyday = re.fullmatch("[가-힣]+", spelt) and len(spelt.encode("euc-kr")) == 2 * len(spelt)
    return spelt if everyday and len(word) >= 3 else None


def _undo_keyboard(text: str) -> str:
    words = _LATIN_WORD.findall(text)
    spelt = {word: korean for word in words if (korean := _as_typed_in_korean(word))}
    if not spelt:
        return text
    # English spells Korean by chance, so with no Hangul around it takes nearly all the words.
    share = sum(len(word) for word in words if word in spelt) / sum(map(len, words))
    if share < (0.9 if text.isascii() else 0.5):
        return text
    return _LATIN_WORD.sub(lambda match: spelt.get(match[0], match[0]), text)


def undisguise(text: str) -> str:
    text = " ".join(_STYLED.sub(_plain, nfc(_INVISIBLE.sub("", text))).split())
    if _JAMO.search(text):
        text = _LOOK_ALIKE.sub(lambda match: match[0].translate(_LOOK_ALIKES), text)
        text = _LOOSE_FINAL.sub(_with_final, _SPELT_SYLLABLE.sub(_syllable, text))
    text = _INSERTED.sub("", _undo_keyboard(text))
    text = _SPACED_OUT.sub(lambda match: match[0].replace(" ", ""), text)
    return _REPEATS.sub(r"\1\1\1", text)


NORMALISERS: dict[Normalisation, Callable[[str], str]] = {"undisguise-1": undisguise, "nfc": nfc}
