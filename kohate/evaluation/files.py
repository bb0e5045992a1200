"""The files of a report, and the columns that its predictions add to a table."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from classifier.decisions.policy import ACTIONS
from kohate.evaluation.scored import Scored
from kohate_core.corpus import DataSettings, write_table
from kohate_core.labels import LabelSpace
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


def prediction_columns(scored: Scored) -> dict[str, pa.Array]:
    """`prediction`, `scores` (label → probability), and `action` where a label is harmless."""
    scores = [pa.array(column, pa.float64()) for column in scored.probabilities.T]
    columns = {
        "prediction": label_column(scored.predicted, scored.space),
        "scores": pa.StructArray.from_arrays(scores, names=list(scored.space.names)),
    }
    if scored.space.clean is not None:
        columns["action"] = pa.array(ACTIONS).take(scored.levels)
    return columns


def label_column(chosen: np.ndarray, space: LabelSpace) -> pa.Array:
    """A boolean matrix as one name a row, or as a list of names for a multi-label task."""
    names = pa.array(space.names, pa.string()).take(chosen.nonzero()[1])
    if not space.multi_label:
        return names
    offsets = np.concatenate([[0], chosen.sum(axis=1).cumsum()])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), names)
