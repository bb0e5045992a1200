"""A model against another at the same review load, so that neither's threshold decides the result."""

from dataclasses import asdict
from typing import Any

import numpy as np

from classifier.decisions.abuse import abuse_score, is_abusive
from classifier.decisions.policy import Answers
from classifier.metrics import paired_difference
from classifier.model import Classifier
from kohate.evaluation.scored import FEWEST_FOR_INTERVAL, Scored, share


def at_same_load(scores: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """The rows with the highest `scores`, highest first, and as many of them as are `flagged`."""
    # Ties go to the flagged rows, so that none counts as a difference.
    return np.lexsort((~flagged, -scores))[: flagged.sum()]


def against_earlier(
    scored: Scored, model: Classifier, earlier: Classifier, answers: Answers, seed: int
) -> dict[str, Any]:
    """Abuse against clean, whatever the models' labels, on the rows that neither was trained on.

    `scored` holds the answers of `model`, and `answers` those of `earlier`.
    """
    unseen = ~(model.seen(scored.texts) | earlier.seen(scored.texts))
    abusive, ours = is_abusive(scored.truth, scored.space)[unseen], scored.flagged[unseen]
    as_deployed, theirs = answers.levels[unseen] > 0, np.zeros_like(ours)
    theirs[at_same_load(abuse_score(answers.probabilities[unseen], earlier.space), ours)] = True
    paired = None
    if min(abusive.sum(), (~abusive).sum()) >= FEWEST_FOR_INTERVAL:
        truth, first, second = (np.column_stack([rows, ~rows]) for rows in (abusive, ours, theirs))
        paired = asdict(paired_difference(truth, first, second, seed))
    return {
        "n": len(abusive),
        "left_out": int((~unseen).sum()),
        "new": {"abuse_recall": share(ours[abusive]), "false_positives": share(ours[~abusive])},
        "same_load": {"abuse_recall": share(theirs[abusive]), "false_positives": share(theirs[~abusive])},
        "own_threshold": {
            "abuse_recall": share(as_deployed[abusive]),
            "false_positives": share(as_deployed[~abusive]),
        },
        "paired": paired,
        "result": paired
        and ("better" if paired["low"] > 0 else "worse" if paired["high"] < 0 else "no better"),
    }
