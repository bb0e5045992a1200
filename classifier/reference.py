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
HARMLESS_LOG_ODDS = -1.5
"""What the starter usually gives a harmless comment."""


def starter_log_odds(labelled: Labelled, raw: list[str]) -> np.ndarray | None:
    """The starter's log odds of abuse on a sample of the distinct `raw` comments.

    None if the labels are about something else, such as spam, or are in another language.
    """
    if labelled.space.clean is None or not raw:
        return None
    starter = Classifier.load(STARTER)

    def log_odds(texts: list[str]) -> np.ndarray:
        return starter.logits(texts) @ np.where(starter.space.clean_columns, -1.0, 1.0)

    distinct = list(dict.fromkeys(raw))
    scores = log_odds([distinct[row] for row in sample_rows(len(distinct), MOST_ROWS, seed=0)])
    if not len(labelled):
        return scores
    rows = labelled.take(sample_rows(len(labelled), MOST_ROWS, seed=0))
    known, abusive = log_odds(rows.texts), is_abusive(rows.targets, rows.space)
    return without_tone(scores, known[~abusive]) if correlation_z(known, abusive) >= LEAST_Z else None


def without_tone(raw: np.ndarray, harmless: np.ndarray) -> np.ndarray:
    """`raw` log odds, less what the site's tone adds to all comments, as the anger of a news site does.

    Labelled `harmless` rows show how much that is, unless they are near misses that outscore the traffic.
    """
    return raw - max(0.0, float(min(np.median(harmless), np.median(raw))) - HARMLESS_LOG_ODDS)
