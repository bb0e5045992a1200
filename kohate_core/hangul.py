"""Facts about Korean text that every stage shares."""

import re
import unicodedata

INVISIBLE = "\u00ad\u034f\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u3164\ufeff\uffa0"
_SPACING = re.compile(rf"[\s{INVISIBLE}]+")


def nfc(text: str) -> str:
    """NFC, never NFKC, which fuses the middle of ㅋㅋㅠㅠ into 큐."""
    return unicodedata.normalize("NFC", text)


def duplicate_key(text: str) -> str:
    """Equal for two texts that differ only in spacing, case or Unicode form."""
    return nfc(_SPACING.sub("", text)).casefold()


def to_jamo(text: str) -> str:
    """Split each syllable into its two or three conjoining jamo."""
    return unicodedata.normalize("NFD", text)
