"""Take out of a finished model what it holds against the mere name of an identity group.

A few hundred labels cannot teach this: nearly every comment that names a group is abusive, and a handful of
harmless ones only make the model slower to flag anything. So the weights of the names themselves are moved.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from classifier.hardening import group_names, probe_sentences
from classifier.linear import Regression
from classifier.ngram_bag import NgramBag
from classifier.teacher import spread
from kohate_core.labels import Labelled

# How far harmless should lead in such a sentence, in units of the spread of the logits.
LEAD = 2.5
# Past this many labels, training has had many such sentences, and the lead shrinks to half.
FEW_LABELS = 2000
# The weight of keeping real comments as they were, for each unit of weight on the sentences.
STEADINESS = 8.0
PENALTY = 0.3
SCALE_ROWS, STEADY_ROWS = 256, 6000


def name_correction(
    logits_of: Callable[[Sequence[str]], np.ndarray], bag: NgramBag, labelled: Labelled, raw: Sequence[str]
) -> Regression:
    """What to add to the model's logits. `labelled` has a clean label, and all texts are normalised."""
    from sklearn.linear_model import Ridge

    space, sentences = labelled.space, probe_sentences()
    is_clean = np.array([name == space.clean for name in space.names])
    comments = [*raw[:: len(raw) // STEADY_ROWS + 1], *labelled.texts][:STEADY_ROWS]
    logits = logits_of(sentences)
    lead = -logits[:, ~is_clean].max(1) + (0 if space.multi_label else logits[:, is_clean][:, 0])
    scale = 0.5 if space.multi_label else spread(logits_of(comments[:: len(comments) // SCALE_ROWS + 1]))
    columns = np.unique(bag.matrix(group_names()).indices)
    steady = bag.matrix(comments) * (STEADINESS * len(sentences) / len(comments)) ** 0.5
    goal = LEAD * scale * np.clip(FEW_LABELS / len(labelled), 0.5, 1)
    wanted = np.r_[np.maximum(goal - lead, 0), np.zeros(len(comments))]
    design = sparse.vstack([bag.matrix(sentences), steady], format="csr")[:, columns]
    change = np.zeros(bag.buckets, dtype=np.float32)
    change[columns] = Ridge(PENALTY, fit_intercept=False, solver="cholesky").fit(design, wanted).coef_
    # The names stop counting, but the model should be no slower to flag than it was.
    drift = (bag.matrix(labelled.texts[:: len(labelled) // STEADY_ROWS + 1]) @ change).mean()
    towards_clean = np.where(is_clean, 1, -1).astype(np.float32) * (1 if space.multi_label else 0.5)
    return Regression(np.outer(change, towards_clean), -drift * towards_clean)
