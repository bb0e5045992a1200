"""The bundled check sentences. `data/checks/README.md` describes them."""

import csv

from classifier.contrast import filled
from kohate_core.storage.bundle import bundled

CONTROL = "control"


def identity_groups() -> dict[str, str]:
    """Each group with its category."""
    return {row["group"]: row["category"] for row in _rows("identity_groups.csv")}


def identity_sentences(group: str, hostile: bool = False) -> list[str]:
    """The harmless frames, or the `hostile` ones, with `group` in their gaps."""
    templates = _lines("identity_hostile_templates.txt" if hostile else "identity_templates.txt")
    return [filled(template, group) for template in templates]


def lookalikes() -> list[str]:
    return [row["text"] for row in _rows("lookalikes.csv")]


def everyday_lines() -> dict[str, list[str]]:
    """Harmless lines, by their ending."""
    return _grouped("everyday.csv", "ending")


def other_abuse() -> dict[str, list[str]]:
    """Abuse that a list of Korean swear words would miss, by its kind."""
    return _grouped("other_abuse.csv", "kind")


def abusive_probes() -> list[str]:
    return _lines("abusive_probes.txt")


def harmless_sentences() -> list[str]:
    return _lines("harmless_post.txt")


def _lines(name: str) -> list[str]:
    return bundled(f"checks/{name}").read_text(encoding="utf-8").splitlines()


def _rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(_lines(name)))


def _grouped(name: str, column: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for row in _rows(name):
        groups.setdefault(row[column], []).append(row["text"])
    return groups
