"""Render a page of `templates/`."""

from functools import partial
from typing import Any

from kohate.report.charts import learning_charts, line_chart
from kohate.report.templating import environment


def render_page(template_name: str, language: str = "en", **values: Any) -> str:
    """The page as text, in `language`, which is `en` or `ko`.

    `values` are escaped. A template may call `line_chart` and `learning_charts`, and use `formats`.
    """
    charts = {chart.__name__: partial(chart, language=language) for chart in (line_chart, learning_charts)}
    return environment(language).get_template(template_name).render(charts | values)
