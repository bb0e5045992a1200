"""The files of a report."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from kohate_core.corpus import DataSettings, write_table
from kohate_core.storage.atomic import write_json, write_text


def write_report(
    out: Path, metrics: dict[str, Any], page: str, tables: Mapping[str, list[pa.Table]], data: DataSettings
) -> dict[str, Any]:
    """Write `report.html`, the named `tables` and `metrics.json` in `out`. Returns the metrics as stored."""
    # metrics.json marks a finished evaluation, so an old one must not stand beside newer files.
    (out / "metrics.json").unlink(missing_ok=True)
    for name, batches in tables.items():
        write_table(out / name, batches, data)
    write_text(out / "report.html", page)
    write_json(out / "metrics.json", stored := plain(metrics))
    return dict(stored)


def plain(value: Any) -> Any:
    """As strict JSON holds it: paths become strings, numpy numbers plain ones, and NaN null."""

    def convert(odd: Any) -> Any:
        if isinstance(odd, np.generic | np.ndarray):
            return odd.tolist()
        return dict(odd) if isinstance(odd, Mapping) else str(odd)

    return json.loads(to_json(value, inf_nan_mode="null", fallback=convert))
