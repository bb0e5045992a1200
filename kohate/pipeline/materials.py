"""What a classifier learns from, besides its rows, and how far it leans on its teacher."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from classifier.kinds import KINDS
from classifier.linear.regression import agreement
from classifier.manifest import MANIFEST, model_folder
from classifier.model import Classifier
from classifier.settings import NO_PRIOR
from kohate.config import Config
from kohate.data.splits import Splits
from kohate_core.encoders.hub import model_identity
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled
from kohate_core.storage.stage import digest, digest_path

# Fewer unlabeled rows than this would be met again at every step.
FEWEST_POOL_ROWS = 32
YARDSTICK_ROWS = 400
# On a hundred labels a teacher with no prior often ties with a probe by chance, and is far worse on new text.
NGRAMS_ALONE = 0.5
# With this many labels, a network leans on its teacher half as much as it does with a handful.
HALF_TRUST_LABELS = 2000


@dataclass(frozen=True)
class Materials:
    """What earlier stages made, or the user gave."""

    encoder: str | Path | None = None
    vectors: Path | None = None
    views: dict[str, list[str]] = field(default_factory=dict)
    """The views of each labelled or pool text."""
    tutor: Classifier | None = None
    """A finished model to distil. It takes the teacher's place."""

    def identity(self) -> dict[str, Any]:
        return {
            "encoder": None if self.encoder is None else model_identity(self.encoder),
            "vectors": self.vectors and digest_path(self.vectors),
            "views": digest(list(self.views.items())),
            "teacher": self.tutor and digest_path(self.tutor.folder),
        }


class Lesson(NamedTuple):
    """What a linear model, the teacher or the baseline, hands on once it is saved."""

    rows: Labelled
    out_of_fold: np.ndarray
    """The logits of `rows`, each from a fit that did not see it."""
    on_yardstick: np.ndarray
    """Its logits on `yardstick(splits)`."""
    on_pool: np.ndarray = np.empty((0, 0))
    priors: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    weight: float = 1.0
    """Below 1 where an encoder's probe predicts the labels better than the teacher does."""

    def beside(self, out_of_fold: np.ndarray, on_yardstick: np.ndarray, on_pool: np.ndarray) -> "Lesson":
        """Joined with a probe's logits. Each has a vote, and the weaker one's is smaller."""
        skills = np.array([agreement(each, self.rows) for each in (self.out_of_fold, out_of_fold)]).clip(0.05)
        skills[0] *= 1.0 if self.priors else NGRAMS_ALONE
        own, other = ((skills / skills.max()) ** 2).tolist()
        return self._replace(
            out_of_fold=own * self.out_of_fold + other * out_of_fold,
            on_yardstick=own * self.on_yardstick + other * on_yardstick,
            on_pool=own * self.on_pool[: len(on_pool)] + other * on_pool,
            weight=own,
        )


def yardstick(splits: Splits) -> list[str]:
    """Texts on which the scales of two models' scores are compared."""
    texts = splits.traffic if len(splits.traffic) >= len(splits.train) / 4 else splits.train.texts
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:YARDSTICK_ROWS]]


def method_of(splits: Splits, config: Config) -> str:
    method, kind = config.train.method, config.train.classifier
    if not KINDS[kind].is_network:
        if method not in (None, "supervised"):
            raise KohateError(
                f"The {kind} classifier has no layers to mix, so it cannot train with {method}."
            )
        return "supervised"
    if method == "mixtext" and not splits.pool:
        raise KohateError("MixText needs unlabeled text. Give --unlabeled, or choose --method tmix.")
    return method or ("mixtext" if len(splits.pool) >= FEWEST_POOL_ROWS else "supervised")


def trust(labels: int) -> float:
    """From 1 down towards 0: with many labels a network outgrows its teacher."""
    return HALF_TRUST_LABELS / (HALF_TRUST_LABELS + labels)


def is_blended(config: Config) -> bool:
    """A first-token head exists to be exported as a plain checkpoint, which has no room for a teacher."""
    kind = config.train.classifier
    return KINDS[kind].is_network and config.train.blend > 0 and (kind, config.plm.head) != ("plm", "first")


def may_be_taught(config: Config) -> bool:
    guesses = config.mixtext.teacher_share > 0 and config.train.method in (None, "mixtext")
    kind = config.train.classifier
    return kind == "teacher" or is_blended(config) or (KINDS[kind].is_network and guesses)


def prior_model(config: Config) -> Classifier | None:
    """The model that the teacher starts from, if there is a teacher and it has one."""
    if config.train.start_from == NO_PRIOR or not may_be_taught(config):
        return None
    folder = model_folder(config.train.start_from).resolve()
    return _opened(folder, (folder / MANIFEST).stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _opened(folder: Path, changed_at: int) -> Classifier:
    return Classifier.load(folder)
