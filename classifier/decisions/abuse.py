"""What counts as abusive: every label but the clean one."""

import numpy as np

from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace


def abuse_score(probabilities: np.ndarray, space: LabelSpace) -> np.ndarray:
    """How abusive each row is, from 0 to 1.

    Single-label classes exclude one another, so their probabilities add up. Multi-label ones overlap, so
    the likeliest stands for the row.
    """
    abusive = probabilities[:, abusive_columns(space)].astype(float)
    return abusive.max(axis=1, initial=0.0) if space.multi_label else abusive.sum(axis=1).clip(max=1.0)


def is_abusive(labels: np.ndarray, space: LabelSpace) -> np.ndarray:
    """Which rows of a boolean `[rows, labels]` matrix carry an abusive label."""
    return np.asarray(labels[:, abusive_columns(space)].any(axis=1))


def even_log_odds(space: LabelSpace) -> float:
    """The log-odds of abuse that a model of equal classes gives a comment of which it knows nothing.

    With two abusive classes and a clean one, the odds are two to one.
    """
    return 0.0 if space.multi_label else float(np.log(max(len(space.names) - 1, 1)))


def abusive_columns(space: LabelSpace) -> np.ndarray:
    if space.clean is None:
        raise KohateError(no_clean_label(space))
    return ~space.clean_columns


def no_clean_label(space: LabelSpace) -> str:
    return (
        f"It is not known which label means harmless ({', '.join(space.names)}). "
        "Name it with --set data.clean_label=LABEL."
    )
