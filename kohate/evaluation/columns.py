"""The columns that a prediction adds to a table."""

import numpy as np
import pyarrow as pa

from classifier.decisions.policy import ACTIONS
from kohate.evaluation.scored import Scored
from kohate_core.labels import LabelSpace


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
