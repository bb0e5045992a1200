"""Put Hangul back together from loose jamo, look-alike characters and keys typed on the wrong layout."""

import re
import unicodedata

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

_STYLED = re.compile("[\uff01-\uffdc\u2460-\u24ff\u3200-\u327f\U0001d400-\U0001d7ff\u1100-\u1175]")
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


def unstyled(text: str) -> str:
    """Full-width, circled and mathematical letters as plain ones."""
    return _STYLED.sub(_plain, text)


def with_syllables(text: str) -> str:
    """ㅁㅓㅇ청아 as 멍청아, and ㅂr보 as 바보."""
    if not _JAMO.search(text):
        return text
    text = _LOOK_ALIKE.sub(lambda match: match[0].translate(_LOOK_ALIKES), text)
    return _LOOSE_FINAL.sub(_with_final, _SPELT_SYLLABLE.sub(_syllable, text))


def as_typed_in_korean(word: str) -> str | None:
    """What the keys of a Latin word spell on the Korean layout, if that is all everyday syllables."""
    spelt = _SPELT_SYLLABLE.sub(_syllable, word.translate(_KEYS))
    # EUC-KR has two bytes for each of the 2,350 everyday syllables, and eight for the others.
    everyday = re.fullmatch("[가-힣]+", spelt) and len(spelt.encode("euc-kr")) == 2 * len(spelt)
    return spelt if everyday else None
