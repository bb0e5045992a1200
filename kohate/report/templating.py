"""The Jinja environment of every page and chart."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from kohate.report.formats import FILTERS
from kohate.report.phrases import note, phrase, translate


@cache
def environment(language: str) -> Environment:
    """Every language shares the templates: a phrase is translated at the moment that it is printed."""
    templates = Environment(
        loader=PackageLoader("kohate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: translate(value, language),
    )
    templates.filters.update(FILTERS, note=note)
    templates.globals.update(_=phrase, language=language)
    return templates
