"""The Jinja environment of every page and chart."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from kohate.report.formats import FILTERS

templates = Environment(
    loader=PackageLoader("kohate.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(FILTERS)
