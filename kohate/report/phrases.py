"""The reports' prose in other languages.

Code and templates are written in English, and `korean.toml` maps each English phrase to its translation.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from markupsafe import Markup

_FIELD = re.compile(r"\\\{(\w+)\\\}")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


class Phrase(str):
    """English text that remembers its template, so that a page can show it in another language."""

    template: str
    values: dict[str, Any]


def phrase(template: str, /, **values: Any) -> Phrase:
    """`template.format(**values)`, marked for translation. Templates call this as `_`.

    The template must be a literal and may hold HTML. The values are escaped on the page.
    """
    text = Phrase(template.format(**values))
    text.template, text.values = template, values
    return text


def note(text: str) -> str:
    """Text that training stored in English, such as a model's notes, with its known sentences as phrases."""
    if len(sentences := _SENTENCE_END.split(text, maxsplit=1)) > 1:
        return phrase("{first} {rest}", first=note(sentences[0]), rest=note(sentences[1]))
    for template in korean()["notes"]:
        if found := re.fullmatch(_FIELD.sub(r"(?P<\1>.+?)", re.escape(template)), text):
            return phrase(template, **{name: note(value) for name, value in found.groupdict().items()})
    return text


def translate(value: Any, language: str) -> Any:
    """A phrase as HTML in `language`. Any other value, such as a user's comment, is returned as it is."""
    if not isinstance(value, Phrase):
        return value
    template = value.template
    if language == "ko":
        template = korean()["phrases"].get(template) or korean()["notes"].get(template, template)
    return Markup(template).format(**{name: translate(one, language) for name, one in value.values.items()})


@cache
def korean() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("korean.toml").read_text(encoding="utf-8"))
