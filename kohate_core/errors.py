"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class KohateError(Exception):
    """A fault that the user can mend. The message names the cause and the mend."""


def nearest_hint(name: str, choices: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the valid ones."""
    valid = list(choices)
    close = get_close_matches(name, valid, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(valid)}."
