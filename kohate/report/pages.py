"""Render a page of `templates/`."""

from typing import Any

from kohate.report.charts import learning_charts, line_chart
from kohate.report.templating import templates


def render_page(template_name: str, **values: Any) -> str:
    """Values are escaped. A template may call `line_chart` and `learning_charts`, and use `formats`."""
    charts = {"line_chart": line_chart, "learning_charts": learning_charts}
    return templates.get_template(template_name).render(charts | values)
