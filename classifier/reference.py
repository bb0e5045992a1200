"""The starter's scores of a site's raw comments, which do not depend on how the labels were picked."""

import numpy as np

from classifier.decisions.abuse import is_abusive
from classifier.metrics import correlation_z
from classifier.model import Classifier
from kohate_core.batching import sample_rows
from kohate_core.encoders.hub import STARTER
from kohate_core.labels import Labelled

MOST_ROWS = 3000
"""A share of 10% that is counted on this many comments is right to about a point."""
LEAST_Z = 2.0
"""By how many standard errors the starter's scores must go with the labels."""


def starter_log_odds(labelled: Labelled, raw: list[str]) -> np.ndarray | None:
    """The starter's log odds of abuse on a sample of the distinct `raw` comments.

    None if the labels are about something else, such as spam, or are in another language.
    """
    if labelled.space.clean is None or not raw:
        return None
    starter = Classifier.load(STARTER)

    def log_odds(texts: list[str]) -> np.ndarray:
        return starter.logits(texts) @ np.where(starter.space.clean_columns, -1.0, 1.0)

    if len(labelled):
        rows = labelled.take(sample_rows(len(labelled), MOST_ROWS, seed=0))
        if correlation_z(log_odds(rows.texts), is_abusive(rows.targets, rows.space)) < LEAST_Z:
            return None
    distinct = list(dict.fromkeys(raw))
    return log_odds([distinct[row] for row in sample_rows(len(distinct), MOST_ROWS, seed=0)])
