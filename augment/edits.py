"""A view is its source with exactly the listed edits."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    """In code points of the source text."""
    end: int
    old: str
    new: str


class Candidate(NamedTuple):
    text: str
    probability: float
    rejected_by: str | None


@dataclass(frozen=True)
class View:
    text: str
    edits: tuple[Edit, ...] = ()
    candidates: tuple[tuple[str, tuple[Candidate, ...]], ...] = ()
    """Each masked token with what the model offered for it. Filled only on request."""


def splice(source: str, edits: Iterable[Edit]) -> str:
    """Apply edits that are in order and do not overlap."""
    parts, position = [], 0
    for edit in edits:
        parts += [source[position : edit.start], edit.new]
        position = edit.end
    return "".join(parts) + source[position:]


def segments(source: str, edits: Iterable[Edit]) -> list[tuple[str, str | None]]:
    """The source as `(text, replacement)` pairs, with None for the text between edits."""
    parts: list[tuple[str, str | None]] = []
    position = 0
    for edit in edits:
        parts += [(source[position : edit.start], None), (edit.old, edit.new)]
        position = edit.end
    return [*parts, (source[position:], None)]


def restore(view: str, edits: Iterable[Edit]) -> str:
    """The source of a view: the inverse of `splice`."""
    undone, shift = [], 0
    for edit in edits:
        start = edit.start + shift
        undone.append(Edit(start, start + len(edit.new), edit.new, edit.old))
        shift += len(edit.new) - len(edit.old)
    return splice(view, undone)
