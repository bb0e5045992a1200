"""The columns that a prediction adds to a table."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from classifier.decisions.policy import ACTIONS
from kohate_core.labels import LabelSpace

if TYPE_CHECKING:
    from classifier.model import Classifier


def prediction_columns(model: "Classifier", probabilities: np.ndarray) -> dict[str, pa.Array]:
    """`prediction`, `scores` (label → probability), and `action` when the policy has thresholds."""
    space, policy = model.space, model.policy
    scores = [pa.array(column, pa.float64()) for column in probabilities.astype(float).T]
    columns = {
        "prediction": label_column(policy.choose(probabilities, space), space),
        "scores": pa.StructArray.from_arrays(scores, names=list(space.names)),
    }
    levels = policy.action_levels(probabilities, space)
    if levels is not None:
        columns["action"] = pa.array(ACTIONS).take(levels)
    return columns


def label_column(chosen: np.ndarray, space: LabelSpace) -> pa.Array:
    """A boolean matrix as one name a row, or as a list of names for a multi-label task."""
    names = pa.array(space.names, pa.string()).take(chosen.nonzero()[1])
    if not space.multi_label:
        return names
    offsets = np.concatenate([[0], chosen.sum(axis=1).cumsum()])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), names)
