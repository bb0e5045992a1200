"""How numbers read on a page. Each function is also a template filter of the same name."""

from numbers import Real

from kohate_core.messages import _

MISSING = "–"


def percent(share: float | None) -> str:
    """Whole percents, except near the ends, where rounding would claim none or all."""
    if share is None:
        return MISSING
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%") if share < 0.1 or share > 0.99 else f"{share:.0%}"


def decimal(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"


def points(difference: float) -> str:
    """A difference of two shares, in signed percentage points."""
    rounded = round(100 * difference, 1)
    return f"{rounded:+.1f}".replace("-", "−") if rounded else "0.0"


def whole(value: object) -> str:
    if not isinstance(value, Real):
        return MISSING if value is None else str(value)
    return "<1" if 0 < float(value) < 1 else f"{value:,.0f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return _("{hours} h {minutes} min", hours=minutes // 60, minutes=minutes % 60)
    if minutes:
        return _("{minutes} min {seconds} s", minutes=minutes, seconds=rest)
    return _("{seconds:.1f} s", seconds=seconds)


def label_names(labels: str | list[str]) -> str:
    return labels if isinstance(labels, str) else ", ".join(labels) or _("no label")


FILTERS = {one.__name__: one for one in (percent, decimal, points, whole, duration, label_names)}
