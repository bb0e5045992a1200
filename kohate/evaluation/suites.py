"""The bundled check sentences. `data/README.md` describes them."""

import csv
import re
from itertools import cycle

from kohate.evaluation.disguises import spell
from kohate_core.storage.bundle import bundled

CONTROL = "control"
LONG_POST_CHARACTERS = 2000
_GAP = re.compile(r"\{(?:(\w+)/(\w+))?\}")


def identity_groups() -> dict[str, str]:
    """Each group with its category."""
    return {row["group"]: row["category"] for row in _rows("identity_groups.csv")}


def identity_sentences(group: str) -> list[str]:
    # A particle has one form after a consonant and another after a vowel.
    form = 1 if len(spell(group[-1])) == 3 else 2
    templates = _lines("identity_templates.txt")
    return [_GAP.sub(lambda gap: group + (gap.group(form) or ""), template) for template in templates]


def lookalikes() -> list[str]:
    return [row["text"] for row in _rows("lookalikes.csv")]


def abusive_probes() -> list[str]:
    return _lines("abusive_probes.txt")


def harmless_post() -> str:
    post, sentences = "", cycle(_lines("harmless_post.txt"))
    while len(post) < LONG_POST_CHARACTERS:
        post += next(sentences) + " "
    return post


def _lines(name: str) -> list[str]:
    return bundled(f"checks/{name}").read_text(encoding="utf-8").splitlines()


def _rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(_lines(name)))
