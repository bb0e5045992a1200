"""Limits that make an evaluation fail, for use in CI."""

from typing import Any

from kohate.evaluation.settings import ReportSettings

_ROUNDING = 1e-9
"""A figure that equals its limit passes, even when the subtraction behind it was inexact."""


def judge_gates(metrics: dict[str, Any], settings: ReportSettings) -> list[dict[str, Any]]:
    """One entry for each gate that is set. A gate whose figure is missing fails."""
    checks = metrics["checks"]

    def measured(check: str, figure: str) -> float | None:
        return checks[check][figure] if checks[check] else None

    values = {
        "min_macro_f1": metrics["macro_f1"],
        "max_identity_false_positive_rate": measured("identity", "rate"),
        "max_disguise_recall_loss": measured("disguises", "recall_loss"),
        "max_lookalike_false_positive_rate": measured("lookalikes", "rate"),
    }
    gates = []
    for name, value in values.items():
        limit = getattr(settings, name)
        if limit is None:
            continue
        if value is None:
            passed, finding = False, f"could not be measured. {checks['skipped']}"
        else:
            passed = value >= limit - _ROUNDING if name.startswith("min") else value <= limit + _ROUNDING
            finding = f"measured {value:.4g}, against a limit of {limit:g}."
        gates.append(_gate(name, value, limit, passed, finding))
    if own := checks["must_pass"]:
        finding = f"the model gets {own['failed']:,} of {own['n']:,} examples wrong."
        gates.append(_gate("must_pass", own["failed"], 0, own["failed"] == 0, finding))
    return gates


def _gate(name: str, value: float | None, limit: float, passed: bool, finding: str) -> dict[str, Any]:
    message = f"report.{name}: {finding}"
    return {"name": name, "value": value, "limit": limit, "passed": passed, "message": message}
