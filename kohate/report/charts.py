"""Line charts as inline SVG."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from typing import Any

from jinja2 import Environment, pass_environment
from markupsafe import Markup

from kohate_core.messages import Message, _

# The drawing is about as wide as a phone, so that its text is never scaled down to nothing.
WIDTH, HEIGHT = 340, 240
LEFT, RIGHT, TOP, BOTTOM = 52, 322, 10, 198
MOST_INTERVALS = 5
MOST_DOTS = 25

Range = tuple[float, float]
Series = Mapping[str, Iterable[Sequence[Any]]]


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    start: float
    end: float

    def place(self, value: float) -> float:
        along = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + along * (self.end - self.start), 1)


@pass_environment
def line_chart(
    templates: Environment,
    series: Series,
    *,
    title: str,
    x_label: str = "",
    y_label: str = "",
    x_range: Range | None = None,
    y_range: Range | None = None,
    diagonal: bool = False,
) -> Markup:
    """A figure with one line for each name's `(x, y)` points. Missing and infinite values are left out."""
    usable = {name: [(x, y) for x, y in line if _finite(x) and _finite(y)] for name, line in series.items()}
    lines = {name: line for name, line in usable.items() if line}
    if not lines:
        return Markup()
    xs, ys = zip(*(point for line in lines.values() for point in line), strict=True)
    x_axis = Axis(round_ticks(*(x_range or (min(xs), max(xs)))), LEFT, RIGHT)
    y_axis = Axis(round_ticks(*(y_range or (min(ys), max(ys)))), BOTTOM, TOP)
    template = templates.get_template("line_chart.html")
    drawing = template.render(
        lines={name: [(x_axis.place(x), y_axis.place(y)) for x, y in line] for name, line in lines.items()},
        x=x_axis,
        y=y_axis,
        title=title,
        x_label=x_label,
        y_label=y_label,
        diagonal=diagonal,
        width=WIDTH,
        height=HEIGHT,
        most_dots=MOST_DOTS,
    )
    return Markup(drawing)


@pass_environment
def learning_charts(templates: Environment, title: str, history: Sequence[Mapping[str, Any]]) -> Markup:
    """The losses, the validation scores and the guessed labels of a training history, where it has them."""
    keys = list(dict.fromkeys(key for entry in history for key in entry))
    panels: list[tuple[str, list[str], Range | None]] = [
        (_("loss"), [key for key in keys if key in ("loss", "validation_loss")], None),
        (_("score"), [key for key in keys if key.endswith(("macro_f1", "accuracy"))], None),
        (_("share of guessed labels"), [key for key in keys if key.startswith("guessed/")], (0, 1)),
    ]
    return Markup().join(
        line_chart(
            templates,
            {_legend(key): [(entry.get("step"), entry.get(key)) for entry in history] for key in shown},
            title=_("{title}: {subject}", title=Message.load(title), subject=subject),
            x_label=_("Step"),
            y_range=y_range,
        )
        for subject, shown, y_range in panels
    )


def round_ticks(low: float, high: float) -> list[float]:
    """Evenly spaced round numbers that cover a range."""
    if high - low <= 1e-6 * max(abs(low), abs(high), 1e-6):
        low, high = (min(0, low), max(0, high)) if abs(high) > 1e-6 else (0, 1)
    least = (high - low) / MOST_INTERVALS
    step = next(size for factor in (1, 2, 5, 10, 20) if (size := factor * 10 ** floor(log10(least))) >= least)
    first, last = floor(round(low / step, 6)), ceil(round(high / step, 6))
    return [round(index * step, 15) for index in range(first, last + 1)]


def _legend(key: str) -> str:
    names = {
        "loss": _("training loss"),
        "validation_loss": _("validation loss"),
        "validation_macro_f1": _("validation macro-F1"),
        "validation_accuracy": _("validation accuracy"),
        "masked_accuracy": _("masked accuracy"),
    }
    return names.get(key) or key.removeprefix("guessed/")


def _finite(value: Any) -> bool:
    return value is not None and isfinite(value)
