"""The columns that a prediction adds to a table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from classifier.categories import CATEGORIES, TARGETS
from classifier.decisions.policy import ACTIONS
from classifier.prediction import Prediction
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


def answer_columns(
    predictions: Sequence[Prediction], names: list[str], space: LabelSpace
) -> dict[str, pa.Array]:
    """The answers of `Classifier.predict` as the columns `names`, whose types never depend on the rows."""
    place = [("start", pa.int64()), ("end", pa.int64())]
    types = {
        "prediction": pa.list_(pa.string()) if space.multi_label else pa.string(),
        "scores": pa.struct([(name, pa.float64()) for name in space.names]),
        "action": pa.string(),
        "categories": pa.struct([(name, pa.float64()) for name in CATEGORIES]),
        "targets": pa.struct([(name, pa.float64()) for name in TARGETS]),
        "spans": pa.list_(pa.struct([*place, ("score", pa.float64())])),
        "masked": pa.string(),
        "rules": pa.list_(pa.struct([("phrase", pa.string()), ("action", pa.string()), *place])),
    }
    rows = [prediction.as_row() for prediction in predictions]
    return {name: pa.array([row[name] for row in rows], types[name]) for name in names}
