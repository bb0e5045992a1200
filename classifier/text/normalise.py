"""Undo the disguises that can be undone safely, before any classifier reads a text.

A saved model names its normalisation. To change a rule, add a new name and keep the old one.
"""

import re
from collections.abc import Callable
from typing import Literal

from classifier.text.ambiguous import without_insertions, without_spacing, without_wrong_layout
from classifier.text.letters import INITIALS, unstyled, with_syllables
from classifier.text.markup import strip_markup
from classifier.text.undisguise_1 import joined_freely
from kohate_core.hangul import INVISIBLE, nfc

__all__ = ["INITIALS", "NORMALISERS", "Normalisation", "strip_markup", "undisguise"]

Normalisation = Literal["undisguise-2", "undisguise-1", "nfc"]

_INVISIBLE = re.compile(f"[{INVISIBLE}\ufe0f]")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1b\x7f\u2066-\u2069\ufe00-\ufe0e\U000e0000-\U000e01ef]")
_MORE_THAN_SYLLABLES = re.compile("[^가-힣 ]")
_REPEATS = re.compile(r"(\D)\1\1\1+")
# People stack two or three disguises. The bound keeps a text that nests thousands from taking long.
MOST_PASSES = 8


def _visible(text: str) -> str:
    return unstyled(nfc(_INVISIBLE.sub("", text)))


def _without_repeats(text: str) -> str:
    return _REPEATS.sub(lambda run: run[0][:3], text)


def _one_pass(text: str) -> str:
    if not _MORE_THAN_SYLLABLES.search(text):
        # Many comments are syllables alone, on which the other steps would only spend time.
        return _without_repeats(without_spacing(" ".join(text.split())))
    text = " ".join(strip_markup(_visible(_CONTROLS.sub("", text))).split())
    text = without_spacing(without_insertions(without_wrong_layout(with_syllables(text))))
    return _without_repeats(text)


def undisguise(text: str) -> str:
    """One line of plain words: no markup, no addresses, and no disguise that the text gives evidence of."""
    for _ in range(MOST_PASSES):
        # Undoing one disguise can uncover another.
        text, before = _one_pass(text), text
        if text == before:
            break
    return text


def _undisguise_1(text: str) -> str:
    return _without_repeats(joined_freely(with_syllables(" ".join(_visible(text).split()))))


NORMALISERS: dict[Normalisation, Callable[[str], str]] = {
    "undisguise-2": undisguise,
    "undisguise-1": _undisguise_1,
    "nfc": nfc,
}
