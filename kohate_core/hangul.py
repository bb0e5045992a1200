"""Facts about Korean text that every stage shares."""

import re
import unicodedata
from itertools import groupby

INVISIBLE = "\u00ad\u034f\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u3164\ufeff\uffa0"
_SPACING = re.compile(rf"[\s{INVISIBLE}]+")
_MANY_MARKS = re.compile(r"[^\w\x00-\x7f]{64,}")


def _in_canonical_order(run: re.Match[str]) -> str:
    parts = "".join(unicodedata.normalize("NFD", character) for character in run[0])
    groups = groupby(parts, lambda part: unicodedata.combining(part) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


def _presorted(text: str) -> str:
    """Python orders combining marks in quadratic time, unless they are in order already."""
    return _MANY_MARKS.sub(_in_canonical_order, text) if len(text) > 500 else text


def nfc(text: str) -> str:
    """NFC, never NFKC, which fuses the middle of ㅋㅋㅠㅠ into 큐."""
    return unicodedata.normalize("NFC", _presorted(text))


def duplicate_key(text: str) -> str:
    """Equal for two texts that differ only in spacing, case or Unicode form."""
    return nfc(_SPACING.sub("", text)).casefold()


def to_jamo(text: str) -> str:
    """Split each syllable into its two or three conjoining jamo."""
    return unicodedata.normalize("NFD", _presorted(text))
