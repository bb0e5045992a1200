"""What a classifier learns from, besides its rows, and whether it has a teacher."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from classifier.folder import model_folder
from classifier.kinds import KINDS
from classifier.manifest import MANIFEST
from classifier.model import Classifier
from classifier.settings import NO_PRIOR
from kohate.config import Config
from kohate.data.splits import Splits
from kohate_core.encoders.hub import model_identity
from kohate_core.errors import KohateError
from kohate_core.storage.stage import digest, digest_path

# Fewer unlabeled rows than this would be met again at every step.
FEWEST_POOL_ROWS = 32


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
