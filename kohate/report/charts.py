"""Line charts as inline SVG."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from typing import Any

from markupsafe import Markup

from kohate.report.phrases import note, phrase
from kohate.report.templating import environment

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


def line_chart(
    series: Series,
    *,
    title: str,
    x_label: str = "",
    y_label: str = "",
    x_range: Range | None = None,
    y_range: Range | None = None,
    diagonal: bool = False,
    language: str = "en",
) -> Markup:
    """A figure with one line for each name's `(x, y)` points. Missing and infinite values are left out."""
    usable = {name: [(x, y) for x, y in line if _finite(x) and _finite(y)] for name, line in series.items()}
    lines = {name: line for name, line in usable.items() if line}
    if not lines:
        return Markup()
    xs, ys = zip(*(point for line in lines.values() for point in line), strict=True)
    x_axis = Axis(round_ticks(*(x_range or (min(xs), max(xs)))), LEFT, RIGHT)
    y_axis = Axis(round_ticks(*(y_range or (min(ys), max(ys)))), BOTTOM, TOP)
    template = environment(language).get_template("line_chart.html")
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


def learning_charts(title: str, history: Sequence[Mapping[str, Any]], language: str = "en") -> Markup:
    """The losses, the validation scores and the guessed labels of a training history, where it has them."""
    keys = list(dict.fromkeys(key for entry in history for key in entry))
    panels: list[tuple[str, list[str], Range | None]] = [
        (phrase("loss"), [key for key in keys if key in ("loss", "validation_loss")], None),
        (phrase("score"), [key for key in keys if key.endswith(("macro_f1", "accuracy"))], None),
        (phrase("share of guessed labels"), [key for key in keys if key.startswith("guessed/")], (0, 1)),
    ]
    return Markup().join(
        line_chart(
            {_legend(key): [(entry.get("step"), entry.get(key)) for entry in history] for key in shown},
            title=phrase("{title}: {subject}", title=note(title), subject=subject),
            x_label=phrase("Step"),
            language=language,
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
        "loss": phrase("training loss"),
        "validation_loss": phrase("validation loss"),
        "validation_macro_f1": phrase("validation macro-F1"),
        "validation_accuracy": phrase("validation accuracy"),
        "masked_accuracy": phrase("masked accuracy"),
    }
    return names.get(key) or key.removeprefix("guessed/")


def _finite(value: Any) -> bool:
    return value is not None and isfinite(value)
