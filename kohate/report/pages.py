"""Render a page of `templates/`, in English or in a language of `locale/`."""

import gettext
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kohate.report.charts import learning_charts, line_chart
from kohate.report.formats import FILTERS
from kohate_core.messages import Message

LOCALE = Path(__file__).with_name("locale")


def render_page(template_name: str, language: str = "en", **values: Any) -> str:
    """The page as text. `values` are escaped, and any `Message` among them is translated."""
    return environment(language).get_template(template_name).render(values)


@cache
def environment(language: str) -> Environment:
    translate = partial(translated, language=language)

    def markup(template: str, /, **values: Any) -> Markup:
        """A template's own prose, which may hold HTML."""
        text = Markup(_translations(language).gettext(template))
        return text.format(**{name: translate(value) for name, value in values.items()})

    templates = Environment(
        loader=PackageLoader("kohate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=translate,
    )
    templates.filters.update(FILTERS, message=Message.load)
    templates.globals.update(
        _=markup, language=language, line_chart=line_chart, learning_charts=learning_charts
    )
    return templates


def translated(value: Any, language: str) -> Any:
    """A `Message` as plain text in `language`. Any other value, such as a user's comment, stays as it is."""
    if not isinstance(value, Message) or not value:
        return value
    text = _translations(language).gettext(value.id)
    values = {name: translated(each, language) for name, each in value.values.items()}
    return text.format(**values) if values else text


@cache
def _translations(language: str) -> gettext.NullTranslations:
    """The catalogue is compiled in memory, so that editing the .po file is all that a translator does."""
    if language == "en":
        return gettext.NullTranslations()
    compiled = BytesIO()
    with (LOCALE / f"{language}.po").open("rb") as source:
        write_mo(compiled, read_po(source))
    return gettext.GNUTranslations(BytesIO(compiled.getvalue()))
