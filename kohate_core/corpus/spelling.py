"""How people spell labels, and no label at all."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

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
