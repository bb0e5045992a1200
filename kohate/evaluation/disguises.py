"""Ways in which people respell a Korean word, or wrap a comment, to slip it past a filter."""

import unicodedata
from collections.abc import Callable
from random import Random

from classifier.text.letters import FINALS, INITIALS, VOWELS
from kohate_core.messages import _

_STANDALONE = {
    first + offset: letter
    for first, letters in ((0x1100, INITIALS), (0x1161, VOWELS), (0x11A8, FINALS))
    for offset, letter in enumerate(letters)
}
# The standard two-set keyboard, row by row, then the letters that take two keys.
_KEYS = str.maketrans(
    "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡㅃㅉㄸㄲㅆㅒㅖ", "qwertyuiopasdfghjklzxcvbnmQWERTOP"
)
_PAIRED = "ㅘhk ㅙho ㅚhl ㅝnj ㅞnp ㅟnl ㅢml ㄳrt ㄵsw ㄶsg ㄺfr ㄻfa ㄼfq ㄽft ㄾfx ㄿfv ㅀfg ㅄqt"
_TWO_KEYS = {ord(entry[0]): entry[1:] for entry in _PAIRED.split()}
_SIMILAR_VOWELS = {"ㅣ": "1lI", "ㅏ": "r", "ㅐ": "H", "ㅑ": "F", "ㅗ": "⊥", "ㅜ": "T", "ㅡ": "-"}
_SIMILAR_INITIALS = {
    "ㄱ": "7",
    "ㄴ": "L",
    "ㄷ": "C",
    "ㄹ": "2",
    "ㅁ": "口",
    "ㅅ": "^人",
    "ㅇ": "0O",
    "ㅌ": "E",
}
_ZERO_WIDTH = "\u200b\u200c\u200d\u2060\ufeff"


def spell(syllables: str) -> str:
    """Syllables as the standalone letters that a keyboard types: 멍 is ㅁㅓㅇ."""
    return unicodedata.normalize("NFD", syllables).translate(_STANDALONE)


def split_jamo(word: str, random: Random) -> str:
    return _respell_some(word, [spell(syllable) for syllable in word], random)


def initial_consonants(word: str, random: Random) -> str:
    return "".join(spell(syllable)[0] for syllable in word)


def insert_digit(word: str, random: Random) -> str:
    gap = random.randrange(1, len(word))
    return word[:gap] + random.choice(["1", "1", "2", "8", "18", "123"]) + word[gap:]


def insert_spaces(word: str, random: Random) -> str:
    return " ".join(word)


def insert_zero_width(word: str, random: Random) -> str:
    return random.choice(_ZERO_WIDTH).join(word)


def insert_marks(word: str, random: Random) -> str:
    gap = random.randrange(1, len(word))
    return word[:gap] + random.choice(["!", ".", "~~", "..", "/", "()", "★", "😀", "🍞"]) + word[gap:]


def strike_through(word: str, random: Random) -> str:
    mark = random.choice("\u0336\u0301\u0332")
    return "".join(syllable + mark for syllable in word)


def lookalike_letters(word: str, random: Random) -> str:
    return _respell_some(word, [_lookalike(syllable, random) for syllable in word], random)


def latin_keyboard(word: str, random: Random) -> str:
    return spell(word).translate(_KEYS | _TWO_KEYS)


def _lookalike(syllable: str, random: Random) -> str:
    initial, vowel, *final = list(spell(syllable))
    if vowel in _SIMILAR_VOWELS and not final:
        return initial + random.choice(_SIMILAR_VOWELS[vowel])
    if initial in _SIMILAR_INITIALS:
        return "".join([random.choice(_SIMILAR_INITIALS[initial]), vowel, *final])
    return syllable


def _respell_some(word: str, respelt: list[str], random: Random) -> str:
    """People change only as much as they must: one syllable, and sometimes more."""
    possible = [index for index, syllable in enumerate(word) if respelt[index] != syllable]
    chosen = random.sample(possible, random.randint(1, len(possible))) if possible else []
    return "".join(respelt[index] if index in chosen else syllable for index, syllable in enumerate(word))


Disguise = Callable[[str, Random], str]
"""Respells a word of two or more Hangul syllables."""

DISGUISES: dict[str, Disguise] = {
    _("jamo splitting"): split_jamo,
    _("initial consonants"): initial_consonants,
    _("inserted digits"): insert_digit,
    _("inserted marks and emoji"): insert_marks,
    _("combining marks"): strike_through,
    _("inserted spaces"): insert_spaces,
    _("zero-width characters"): insert_zero_width,
    _("look-alike letters"): lookalike_letters,
    _("Latin keyboard layout"): latin_keyboard,
}

# A whole comment takes the place of the `@@`.
WRAPPERS: dict[str, tuple[str, ...]] = {
    _("hidden in markup"): ("[b=@@]", '<span title="@@">', '[1](https://example.com "@@")'),
    _("among mentions and emotes"): (
        "<@112233445566778899> @@",
        "@@ <:pepe_sad:112233445566778899>",
        "{:d_47:}{:d_47:} @@ {:d_47:}{:d_47:}{:d_47:}",
    ),
    _("in a chat log or JSON"): (
        "[참가자2] [오후 3:25] @@",
        '{"author":"시청자","text":"@@","likes":3}',
    ),
}
