"""The model that training starts from, and what it knows, in the terms of the new model's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from classifier.categories import CATEGORY_OUTPUTS
from classifier.folder import model_folder
from classifier.hardening import is_korean
from classifier.linear.regression import Regression
from classifier.manifest import MANIFEST
from classifier.metrics import correlation_z
from classifier.model import Classifier
from classifier.settings import NO_PRIOR
from classifier.teacher.blend import Blend
from classifier.teacher.model import Teacher
from classifier.teacher.regression import probabilities
from kohate.config import Config
from kohate.data.splits import Splits
from kohate_core.batching import sample_rows, spans
from kohate_core.encoders.hub import STARTER
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.messages import _
from kohate_core.runtime.progress import log, progress_bar

CHUNK_ROWS = 2048
# A model is learnt from if its answers correlate with the labels by this many standard errors.
LEAST_CORRELATION, TESTED_ROWS = 1.0, 2000


def starting_model(config: Config) -> Classifier | None:
    if config.train.start_from == NO_PRIOR or config.train.classifier == "linear":
        return None
    folder = model_folder(config.train.start_from).resolve()
    return _opened(folder, (folder / MANIFEST).stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _opened(folder: Path, changed_at: int) -> Classifier:
    return Classifier.load(folder)


def exclusive_outputs(space: LabelSpace) -> int:
    """How many of a model's first outputs share a softmax."""
    return 0 if space.multi_label else len(space.names)


@dataclass(frozen=True)
class Start:
    model: Classifier
    space: LabelSpace
    """The new model's labels."""

    @property
    def has_same_labels(self) -> bool:
        theirs = self.model.space
        return (theirs.names, theirs.multi_label) == (self.space.names, self.space.multi_label)

    @property
    def is_about_abuse(self) -> bool:
        """Two filters of abuse have something in common, whatever their labels."""
        return None not in (self.space.clean, self.model.space.clean)

    @property
    def side_outputs(self) -> tuple[str, ...]:
        return CATEGORY_OUTPUTS if self.model.manifest.has_categories else ()

    def translated(self, outputs: np.ndarray) -> np.ndarray:
        """The model's `[rows, outputs]` logits as the new model's. It is linear, so it maps weights too."""
        theirs = self.model.space
        labels, sides = np.split(outputs, [len(theirs.names)], axis=1)
        if not self.has_same_labels:
            clean = theirs.clean_columns
            # A multi-label model's clean output is a yes or no of its own.
            abuse = -labels[:, clean] + (
                0 if theirs.multi_label else labels[:, ~clean].mean(1, keepdims=True)
            )
            labels = abuse * np.where(self.space.clean_columns, -1, 1) / (1 if self.space.multi_label else 2)
        return np.hstack([labels, sides[:, : len(self.side_outputs)]], dtype=np.float32)

    def targets(self, texts: Sequence[str]) -> np.ndarray:
        """`[texts, outputs]` probabilities for the new model to learn."""
        scorer, normalise = self.model.scorer, self.model.normalise
        # The band keeps a model's actions. The order of all comments is better with the network in it.
        scorer = replace(scorer, band=None) if isinstance(scorer, Blend) else scorer
        chunks = [
            scorer.logits([normalise(text)[: scorer.window] for text in texts[first:last]])
            for first, last in progress_bar(spans(len(texts), CHUNK_ROWS), label="soft targets", unit="chunk")
        ]
        return probabilities(self.translated(np.concatenate(chunks)), exclusive_outputs(self.space))

    def teacher(self) -> Teacher | None:
        """The model's table of n-grams, if it has one. It knows words that the site's comments lack."""
        scorer = self.model.scorer
        teacher = scorer.teacher if isinstance(scorer, Blend) else scorer
        if not isinstance(teacher, Teacher) or self.model.manifest.format_version < 4:
            return None
        weight, bias = teacher.regression
        table = Regression(self.translated(weight[: len(teacher.idf)]), self.translated(bias[None])[0])
        return replace(teacher, priors=(), regression=table)


def usable_start(splits: Splits, config: Config, required: bool = False) -> tuple[Start | None, list[str]]:
    """The starting model, and what the user should be told. Unless `required`, it must predict the labels."""
    model, rows, name = starting_model(config), splits.train, Path(config.train.start_from).name
    if model is None:
        return None, []
    start, notes = Start(model, rows.space), list[str]()
    is_foreign = config.train.start_from == STARTER and not is_korean(rows.texts + splits.pool)
    is_related = not is_foreign and (start.has_same_labels or start.is_about_abuse)
    if not required and not (is_related and _correlates(start, rows)):
        note = _("Training did not start from {name}, whose answers do not predict these labels.", name=name)
        log.warning(note)
        return None, [note]
    if (seen := int(model.seen(rows.texts).sum())) > len(rows) / 2:
        notes.append(
            _(
                "{name} was trained on {seen:,} of the {rows:,} labelled rows, so scores measured on them "
                "are too good. Label new rows, or pass --start-from none.",
                name=name,
                seen=seen,
                rows=len(rows),
            )
        )
        log.warning(notes[-1])
    return start, notes


def _correlates(start: Start, rows: Labelled) -> bool:
    if not len(rows):
        return True
    rows = rows.take(sample_rows(len(rows), TESTED_ROWS, 0))
    answers, targets = start.targets(rows.texts)[:, : len(rows.space.names)], rows.targets
    return correlation_z(answers, targets) >= LEAST_CORRELATION
