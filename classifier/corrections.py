"""Take out of a finished model what it holds against harmless text: a group's name, or an innocent homonym.

A few hundred labels cannot teach this: nearly every comment that names a group is abusive, and a handful of
harmless ones only make the model slower to flag anything. So the weights of the n-grams themselves are moved.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from classifier.linear.bag import NgramBag
from classifier.linear.regression import Regression
from classifier.teacher.model import spread
from kohate_core.labels import Labelled, LabelSpace

# How far harmless should lead in such a sentence, in units of the spread of the logits.
LEAD = 2.25
# Past this many labels, training has had many such sentences, and the lead shrinks to half.
FEW_LABELS = 2000
# The weight of keeping real comments as they were, for each unit of weight on the sentences.
STEADINESS = 8.0
PENALTY = 0.3
LEAST_AGREEMENT = 0.4
SCALE_ROWS, STEADY_ROWS = 256, 6000


class Corrector:
    """`labelled` has a clean label, and all texts are normalised."""

    def __init__(
        self,
        logits_of: Callable[[Sequence[str]], np.ndarray],
        bag: NgramBag,
        labelled: Labelled,
        raw: Sequence[str],
    ) -> None:
        self.logits_of, self.bag, self.space = logits_of, bag, labelled.space
        # Rows that are held steady understate the drift, so the labelled ones are spared where they can be.
        comments = _thinned(max(raw, labelled.texts, key=len), STEADY_ROWS)
        scale = 0.5 if self.space.multi_label else spread(logits_of(_thinned(comments, SCALE_ROWS)))
        self.goal = LEAD * scale * np.clip(FEW_LABELS / len(labelled), 0.5, 1)
        self.steady = bag.matrix(comments)
        self.mean_labelled = bag.matrix(_thinned(labelled.texts, STEADY_ROWS)).mean(0)

    def to_pass(self, harmless: Sequence[str], movable: Sequence[str]) -> Regression:
        """What to add to the model's logits so that it passes `harmless`, by the n-grams of `movable`."""
        from sklearn.linear_model import Ridge

        space, bag, logits = self.space, self.bag, self.logits_of(harmless)
        columns, steady_rows = np.unique(bag.matrix(movable).indices), self.steady.shape[0]
        steady = self.steady * (STEADINESS * len(harmless) / steady_rows) ** 0.5
        design = sparse.vstack([bag.matrix(harmless), steady], format="csr", dtype=float)[:, columns]
        wanted = np.r_[np.maximum(self.goal - _clean_lead(logits, space), 0), np.zeros(steady_rows)]
        change = np.zeros(bag.buckets, dtype=np.float32)
        # Solved tightly, or the rounding that differs between one rank and two would show in the result.
        change[columns] = Ridge(PENALTY, fit_intercept=False, tol=1e-8).fit(design, wanted).coef_
        # These n-grams stop counting, but the model should be no slower to flag than it was.
        drift = self.mean_labelled @ change
        step = np.float32(1 if space.multi_label else 0.5)
        towards_clean = np.where(space.clean_columns, step, -step)
        return Regression(np.outer(change, towards_clean), -drift * towards_clean)


def ranks_like(logits: np.ndarray, grades: np.ndarray, space: LabelSpace) -> bool:
    """Whether a model shares the examples' idea of harmless."""
    lead = _clean_lead(logits, space)
    return bool(lead.std() > 0 and np.corrcoef(-lead, grades)[0, 1] >= LEAST_AGREEMENT)


def _clean_lead(logits: np.ndarray, space: LabelSpace) -> np.ndarray:
    is_clean = space.clean_columns
    return -logits[:, ~is_clean].max(1) + (0 if space.multi_label else logits[:, is_clean][:, 0])


def _thinned(texts: Sequence[str], most: int) -> Sequence[str]:
    return texts[:: len(texts) // most + 1]
