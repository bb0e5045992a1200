"""Self-contained HTML pages: no scripts, no outside resources, and charts as inline SVG."""

from kohate.report.charts import line_chart
from kohate.report.pages import render_page

__all__ = ["line_chart", "render_page"]
