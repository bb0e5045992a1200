"""How people and tools spell a label, a list of labels, and no label at all."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kohate_core.corpus.cells import cell_text
from kohate_core.hangul import INVISIBLE, nfc

NO_LABEL = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n", "-", "?", "??", "???"}
NO_LABEL |= {"unlabeled", "unlabelled", "todo", "tbd", "미분류", "미정", "미작업"}
FLAGS = dict.fromkeys(["1", "true", "yes", "y"], True) | dict.fromkeys(["0", "false", "no", "n", ""], False)
_CLEAN_WORDS = re.compile(
    r"clean|none|normal|ok|false|no|(not|non|no)[ _-]?(hate|hateful|hate[ _-]speech|toxic|offensive|abusive)?"
    r"|정상|클린|비혐오|비악플|선플|없음"
)
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)(?:\.0+)?(?:[eE]\+0+)?")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_INVISIBLE = re.compile(f"[{INVISIBLE}]")

_BRACKETS = ("[]", "{}", "()")
_SEPARATOR = re.compile(r"[,;|#]")
# These also occur inside names, such as 여성/가족 and `not hate`.
_WEAK_SEPARATOR = re.compile(r"[/+&· ]+")
_BIT = r"(?:[01](?:\.0*)?|true|false)"
_BITS = re.compile(rf"[\[(]? ?({_BIT}(?:[,;| ]+{_BIT})+) ?[\])]?", re.IGNORECASE)


def tidy(label: str) -> str:
    label = " ".join(nfc(_INVISIBLE.sub("", label)).translate(_FULL_WIDTH).split())
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(label)) else label


def label_key(label: str) -> str:
    """Equal for `Bad`, `bad ` and `BAD.`, and for `1` and `1.0`."""
    return tidy(label).casefold().removesuffix(".").rstrip()


def choose_names(spellings: Mapping[str, int]) -> tuple[str, ...]:
    """Each label as most rows spell it, else in lower case. Numbers sort by value, ahead of words."""
    groups = defaultdict[str, Counter[str]](Counter)
    for spelling, rows in spellings.items():
        groups[label_key(spelling)][tidy(spelling)] += rows
    names = []
    for key in sorted(groups, key=lambda key: (0, len(key), key) if key.isdecimal() else (1, 0, key)):
        ((spelling, rows),) = groups[key].most_common(1)
        names.append(spelling if 2 * rows > groups[key].total() else key)
    return tuple(names)


def usual_clean_label(names: Sequence[str], multi_label: bool) -> str | None:
    if sorted(names) == ["0", "1"] and not multi_label:
        return "0"
    found = [name for name in names if _CLEAN_WORDS.fullmatch(label_key(name))]
    return found[0] if len(found) == 1 else None


def _items(value: Any) -> list[Any] | None:
    if isinstance(value, dict):
        if all(flag in (0, 1) for flag in value.values()):
            return [name for name, flag in value.items() if flag]
        return _items(value.get("choices"))  # Label Studio
    if isinstance(value, set):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else None


def bracketed_list(cell: str) -> list[str] | None:
    """The items of a list written as JSON or as Python prints one, or the true keys of an object."""
    if cell[:1] + cell[-1:] in _BRACKETS:
        for parse in (json.loads, lambda text: ast.literal_eval(text.replace("' '", "', '"))):
            with suppress(ValueError, SyntaxError, RecursionError, TypeError, MemoryError):
                if (items := _items(parse(cell))) is not None:
                    return [text for item in items if (text := tidy(cell_text(item)))]
    return None


def split_list(cell: str, known: Collection[str]) -> list[str]:
    """`known` holds the keys of the labels that are known to stand alone."""
    if (items := bracketed_list(cell)) is not None:
        return items
    names: list[str] = []
    for part in map(tidy, _SEPARATOR.split(cell[1:-1] if cell[:1] + cell[-1:] in _BRACKETS[:2] else cell)):
        pieces = _WEAK_SEPARATOR.split(part)
        names += pieces if all(label_key(piece) in known for piece in pieces) else [part]
    return list(filter(None, names))


def are_lists(cells: Collection[str]) -> bool:
    """`a,b` beside `a` is a list. On its own it is one class with a comma in its name."""
    if any(bracketed_list(cell) is not None for cell in cells):
        return True
    known = set(map(label_key, cells))
    lists = {frozenset(map(label_key, split_list(cell, known))) for cell in cells}
    return any(count > 1 for count in Counter(part for parts in lists for part in parts).values())


def multi_hot(cells: Collection[str]) -> tuple[dict[str, tuple[str, ...]], int] | None:
    """Where every cell is a vector such as `[1,0,1]`: the places of each cell's ones, and the width."""
    vectors = {}
    for cell in cells:
        if not (match := _BITS.fullmatch(cell)):
            return None
        vectors[cell] = [bit[0] in "1tT" for bit in re.split("[,;| ]+", match[1])]
    if len(widths := set(map(len, vectors.values()))) != 1:
        return None
    ones = {
        cell: tuple(str(place) for place, bit in enumerate(bits) if bit) for cell, bits in vectors.items()
    }
    return ones, widths.pop()
