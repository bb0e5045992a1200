"""What a teacher hands on to a network, and how far the two are each believed."""

from typing import NamedTuple

import numpy as np

from classifier.linear.regression import agreement
from kohate_core.labels import Labelled, LabelSpace

# A teacher with no prior counts for this share of its measured skill. On a hundred labels it often ties with
# an encoder by chance, and is far worse on new text.
NGRAMS_ALONE = 0.5
# With this many labels, a network leans on its teacher half as much as it does with a handful.
HALF_TRUST_LABELS = 2000
# A network that has learnt from a handful of labels alone may move a score this far, where its teacher moves
# it by 1. With many labels it may move it as far as the teacher does.
UNTAUGHT_WEIGHT = 0.1


class Lesson(NamedTuple):
    """The scores of a linear model, the teacher or the baseline, that are needed once it is saved."""

    rows: Labelled
    out_of_fold: np.ndarray
    """The logits of `rows`, each from a fit that did not see it."""
    on_yardstick: np.ndarray
    """Its logits on `Splits.yardstick`."""
    on_pool: np.ndarray = np.empty((0, 0))
    """Its logits on the pool, and then on `contrast`."""
    priors: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    contrast: tuple[str, ...] = ()
    weight: float = 1.0
    """Below 1 where an encoder's probe predicts the labels better than the teacher does."""
    encoder_weight: float = 0.0
    """How far the encoder's vote moves a score, where the teacher's moves it by 1."""
    before_vote: np.ndarray | None = None
    """The teacher's own logits on the yardstick, where `on_yardstick` holds an encoder's too."""

    def beside(self, out_of_fold: np.ndarray, on_yardstick: np.ndarray, on_pool: np.ndarray) -> Lesson:
        """Joined with an encoder's logits. Whichever predicts the labels worse gets the smaller vote."""
        skills = np.array([agreement(each, self.rows) for each in (self.out_of_fold, out_of_fold)]).clip(0.05)
        skills[0] *= 1.0 if self.priors else NGRAMS_ALONE
        own, other = ((skills / skills.max()) ** 2).tolist()
        return self._replace(
            out_of_fold=own * self.out_of_fold + other * out_of_fold,
            on_yardstick=own * self.on_yardstick + other * on_yardstick,
            on_pool=own * self.on_pool[: len(on_pool)] + other * on_pool,
            weight=own,
            before_vote=self.on_yardstick,
            encoder_weight=other / own * deviation_ratio(on_yardstick, self.on_yardstick, self.rows.space),
        )

    def share(self, blend: float, untaught: np.ndarray | None) -> float:
        """The teacher's share of the finished model's logits.

        A network that the teacher has not taught is sure of itself even where it is wrong, and would drown
        the teacher out. For such a one, `untaught` holds its logits on the yardstick.
        """
        leaning = trust(len(self.rows))
        share = blend * self.weight * (1 + leaning) / 2
        if untaught is None or not blend:
            return share
        own = self.on_yardstick if self.before_vote is None else self.before_vote
        overconfidence = deviation_ratio(untaught, own, self.rows.space)
        allowed = max(UNTAUGHT_WEIGHT + 1 - leaning, self.encoder_weight)
        return max(share, overconfidence / (overconfidence + allowed))


def trust(labels: int) -> float:
    """From 1 down towards 0: with many labels a network outgrows its teacher."""
    return HALF_TRUST_LABELS / (HALF_TRUST_LABELS + labels)


def _comparable(logits: np.ndarray, space: LabelSpace) -> np.ndarray:
    """Among classes that exclude each other, only the differences between logits mean anything."""
    return logits if space.multi_label else logits - logits.mean(1, keepdims=True)


def deviation_ratio(logits: np.ndarray, others: np.ndarray, space: LabelSpace) -> float:
    """The standard deviation of one model's logits over that of another's, on the same texts."""
    first, second = (_comparable(each, space).std(0).mean() + 1e-6 for each in (logits, others))
    return float(first / second)


def rescaled(logits: np.ndarray, sample: np.ndarray, wanted: np.ndarray, space: LabelSpace) -> np.ndarray:
    """One model's `logits`, with another's mean and standard deviation.

    `sample` and `wanted` are the two models' logits on the same texts.
    """
    logits, sample, wanted = (_comparable(each, space) for each in (logits, sample, wanted))
    return (logits - sample.mean(0)) * (wanted.std(0) / (sample.std(0) + 1e-6)) + wanted.mean(0)
