"""Texts that a Python caller hands over, held to the same limits as a file's."""

from collections.abc import Iterable

from kohate_core.corpus.limits import TEXT_CHARACTERS
from kohate_core.errors import KohateError


def checked_texts(texts: str | Iterable[str]) -> list[str]:
    rows = [texts] if isinstance(texts, str) else list(texts)
    for number, text in enumerate(rows):
        if not isinstance(text, str):
            raise KohateError(f"Text {number} is {text!r}, not a string. Pass '' for a missing text.")
        if len(text) > TEXT_CHARACTERS:
            raise KohateError(
                f"Text {number} has {len(text):,} characters. The limit is {TEXT_CHARACTERS:,}."
            )
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise KohateError(
                f"Text {number} has half of a surrogate pair at character {error.start}."
            ) from None
    return rows
