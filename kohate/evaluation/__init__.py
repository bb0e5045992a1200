"""Score a model on labelled rows with the pre-launch checks, or on raw traffic, and write the report."""

from typing import TYPE_CHECKING

from kohate_core.lazy import lazy_exports

if TYPE_CHECKING:
    from kohate.evaluation.columns import prediction_columns
    from kohate.evaluation.evaluate import check_report_inputs, evaluate_model
    from kohate.evaluation.settings import ReportSettings
    from kohate.evaluation.traffic import evaluate_traffic

__all__ = [
    "ReportSettings",
    "check_report_inputs",
    "evaluate_model",
    "evaluate_traffic",
    "prediction_columns",
]

# Loaded on first use, so that reading the settings imports nothing heavy.
_MODULES = {
    "ReportSettings": ".settings",
    "check_report_inputs": ".evaluate",
    "evaluate_model": ".evaluate",
    "evaluate_traffic": ".traffic",
    "prediction_columns": ".columns",
}
__getattr__ = lazy_exports(__name__, _MODULES)
