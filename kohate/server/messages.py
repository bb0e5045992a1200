"""What the server and its workers send each other."""

import copyreg
import pickle
import struct
from typing import Any, NamedTuple

import ahocorasick

from kohate_core.labels import LabelSpace

HEADER = struct.Struct("!Q")
"""The length of the pickle that follows."""
# How long a thread waits for Python's lock while another computes. A request needs the lock dozens of times,
# so the default of 5 ms would add up.
SWITCH_SECONDS = 0.0002


class ModelInfo(NamedTuple):
    version: str
    space: LabelSpace
    has_categories: bool


class Batch(NamedTuple):
    queue: int
    texts: list[str]
    explain: bool


class Abandoned(NamedTuple):
    """Every client of the batch from this queue has left."""

    queue: int


class Failure(NamedTuple):
    cause: str


def framed(message: object) -> bytes:
    body = pickle.dumps(message)
    return HEADER.pack(len(body)) + body


def _automaton(words: list[tuple[str, Any]]) -> ahocorasick.Automaton:
    automaton = ahocorasick.Automaton()
    for word, value in words:
        automaton.add_word(word, value)
    automaton.make_automaton()
    return automaton


# pyahocorasick's own pickling never frees the values, so each change of the rules would leak them all.
copyreg.pickle(ahocorasick.Automaton, lambda automaton: (_automaton, (list(automaton.items()),)))
