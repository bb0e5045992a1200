"""The stages of a run in order, and the choice between its model and the baseline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from augment.mlm.settings import SCRATCH
from classifier.metrics import macro_f1, paired_difference
from classifier.model import Classifier
from kohate.config import Config
from kohate.data.inputs import Splits
from kohate.pipeline.classifier import Materials, baseline_config, classifier_stage, method_of
from kohate.pipeline.pretraining import mlm_stage, vectors_stage
from kohate.pipeline.views import VIEWS, Pairs, read_views, views_stage
from kohate_core.corpus import DataSettings
from kohate_core.runtime.progress import log
from kohate_core.storage.stage import Stage

# On a few dozen validation rows the weaker model is often ahead on macro-F1 by chance. The baseline wins if
# it leads in nearly all resamples, or in most of them and on the log loss too, which is far less noisy.
NEARLY_ALL, MOST = 0.975, 0.8


@dataclass(frozen=True)
class Plan:
    """Which stages a run needs."""

    method: str
    mlm: bool
    views: bool
    vectors: bool
    models: tuple[str, ...]
    """The pretrained models to find before any work starts."""

    @classmethod
    def of(cls, splits: Splits, config: Config) -> "Plan":
        kind, method = config.train.classifier, method_of(splits, config)
        views = config.run.augment and kind != "linear"
        adapts_encoder = kind == "plm" and config.plm.model == config.mlm.model
        mlm = (config.run.adapt or config.mlm.model == SCRATCH) and (views or adapts_encoder)
        models = [config.mlm.model] * (mlm or views) + [config.plm.model] * (kind == "plm")
        taught = method == "mixtext" and config.mixtext.needs_teacher
        vectors = config.textcnn.variant != "rand" if kind == "textcnn" else taught
        return cls(method, mlm, views, vectors, tuple(dict.fromkeys(m for m in models if m != SCRATCH)))


@dataclass
class Pipeline:
    splits: Splits
    config: Config
    place: Callable[[Stage], Path]
    """The folder of a stage. A study points the same stage of different runs at one folder."""
    results: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def _run(self, stage: Stage) -> Path:
        folder = self.place(stage)
        log.info("Stage: %s", stage.name)
        self.results[stage.name] = stage.run(folder, overwrite=True)
        return folder

    def baseline(self) -> Path:
        return self._run(classifier_stage(self.splits, Materials(), baseline_config(self.config)))

    def train(self) -> Path:
        config, splits = self.config, self.splits
        plan = Plan.of(splits, config)
        filler: str | Path = config.mlm.model
        encoder: str | Path | None = config.plm.model if config.train.classifier == "plm" else None
        if plan.mlm:
            filler = self._run(mlm_stage(splits.files.corpus, config))
            accuracy = self.results["mlm"]["masked_accuracy"]
            usable = accuracy >= config.run.min_masked_accuracy
            if encoder == config.mlm.model and (usable or encoder == SCRATCH):
                encoder = filler
            if not usable:
                config = config.updated({"augment.operation": "delete-swap"})
                self.notes.append(
                    f"The masked LM filled only {accuracy:.1%} of its dev masks correctly, below the "
                    f"{config.run.min_masked_accuracy:.0%} required, so its fills were not used. Views were "
                    "made by deleting and swapping tokens. More text or more mlm.fit.max_steps would mend it."
                )
                log.warning(self.notes[-1])
        views: Pairs = []
        if plan.views:
            with_pool = plan.method == "mixtext" and config.mixtext.views > 0
            folder = self._run(views_stage(splits, filler, config, with_pool))
            views = read_views(folder / VIEWS, DataSettings(text_column="text"), splits.files.train)
        vectors = self._run(vectors_stage(splits.files.corpus, config)) if plan.vectors else None
        return self._run(classifier_stage(splits, Materials(encoder, vectors, views), config))


def choose(trained: Classifier, baseline: Classifier, splits: Splits, config: Config) -> tuple[bool, str]:
    """Whether to hand over the trained model, and why. Test rows have no say in it."""
    validation = splits.validation
    if config.run.keep == "trained":
        return True, "The trained model was kept, as run.keep asks."
    if not len(validation):
        return (
            True,
            "The trained model was kept. There are no validation rows to compare it with the baseline.",
        )
    truth = validation.targets
    probabilities = [model.probabilities(validation.texts) for model in (trained, baseline)]
    ours = trained.policy.choose(probabilities[0], validation.space)
    theirs = baseline.policy.choose(probabilities[1], validation.space)
    scores = macro_f1(truth, ours), macro_f1(truth, theirs)
    evidence = f"on {len(truth):,} validation rows its macro-F1 is {scores[0]:.3f}"
    evidence += f", and the baseline's {scores[1]:.3f}"
    if scores[0] >= scores[1]:
        return True, f"The trained model was kept: {evidence}."
    our_loss, their_loss = (-np.log(np.where(truth, each, 1 - each) + 1e-9).mean() for each in probabilities)
    needed = MOST if their_loss < our_loss else NEARLY_ALL
    if paired_difference(truth, theirs, ours).share_above_zero < needed:
        return True, f"The trained model was kept: {evidence}, a gap that so few rows give by chance."
    return False, f"The linear baseline was kept in place of the trained model: {evidence}."
