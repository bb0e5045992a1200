"""Limits that make an evaluation fail, for use in CI."""

from typing import Any

from kohate.evaluation.settings import ReportSettings
from kohate_core.messages import _

_ROUNDING = 1e-9
"""A figure that equals its limit passes, even when the subtraction behind it was inexact."""


def judge_gates(metrics: dict[str, Any], settings: ReportSettings) -> list[dict[str, Any]]:
    """One entry for each gate that is set. A gate whose figure is missing fails."""
    checks = metrics["checks"]
    values = {
        "min_macro_f1": metrics["macro_f1"],
        "max_identity_false_positive_rate": checks["identity"] and checks["identity"]["rate"],
    }
    gates = []
    for name, value in values.items():
        limit = getattr(settings, name)
        if limit is None:
            continue
        if value is None:
            passed, finding = False, _("could not be measured. {reason}", reason=checks["skipped"])
        else:
            passed = value >= limit - _ROUNDING if name.startswith("min") else value <= limit + _ROUNDING
            finding = _("measured {value:.4g}, against a limit of {limit:g}.", value=value, limit=limit)
        gates.append(_gate(name, value, limit, passed, finding))
    if own := checks["must_pass"]:
        finding = _("the model gets {failed:,} of {n:,} examples wrong.", **own)
        gates.append(_gate("must_pass", own["failed"], 0, own["failed"] == 0, finding))
    return gates


def _gate(name: str, value: float | None, limit: float, passed: bool, finding: str) -> dict[str, Any]:
    message = _("report.{name}: {finding}", name=name, finding=finding)
    return {"name": name, "value": value, "limit": limit, "passed": passed, "message": message}
