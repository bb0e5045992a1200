"""Which stages a model needs, and the running of them in order. `run`, `train` and `study` share it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from augment.mlm.settings import SCRATCH
from classifier.kinds import KINDS
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.classifier import baseline_config, classifier_stage
from kohate.pipeline.materials import Materials, method_of
from kohate.pipeline.pretraining import mlm_stage, vectors_stage
from kohate.pipeline.views import stored_views, views_stage
from kohate_core.corpus import Texts
from kohate_core.runtime.progress import log
from kohate_core.storage.record import Record
from kohate_core.storage.stage import PRIVATE, Stage


@dataclass(frozen=True)
class Plan:
    method: str
    mlm: bool
    views: bool
    vectors: bool
    models: tuple[str, ...]
    """The pretrained models to find before any work starts."""

    @classmethod
    def of(cls, splits: Splits, config: Config) -> Plan:
        kind, method = config.train.classifier, method_of(splits, config)
        views = config.run.augment and KINDS[kind].is_network
        adapts_encoder = kind == "plm" and config.plm.model == config.mlm.model
        mlm = (config.run.adapt or config.mlm.model == SCRATCH) and (views or adapts_encoder)
        models = [config.mlm.model] * (mlm or views) + [config.plm.model] * (kind == "plm")
        vectors = kind == "textcnn" and config.textcnn.variant != "rand"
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

    def _pretrain(self, stage_on: Callable[[Texts, Config], Stage]) -> Path:
        """A checkpoint goes on with the text that it began on, which may have held the labelled comments."""
        stage = stage_on(self.splits.corpus, self.config)
        begun = Record.read(self.place(stage) / PRIVATE / "started.json")
        if begun and begun.identity.get("corpus") != self.splits.corpus.digest:
            everything, _ = self.splits.files.text(with_train=True, with_background=True)
            if begun.identity.get("corpus") == everything.digest:
                stage = stage_on(everything, self.config)
        return self._run(stage)

    def baseline(self) -> Path:
        return self._run(classifier_stage(self.splits, Materials(), baseline_config(self.config)))

    def train(self) -> Path:
        return self._run(classifier_stage(self.splits, self.prepare(Materials()), self.config))

    def prepare(self, given: Materials) -> Materials:
        """Run the stages before the classifier's, but for those whose result is `given`."""
        config, splits = self.config, self.splits
        plan, views = Plan.of(splits, config), dict(given.views)
        filler: str | Path = config.mlm.model
        encoder: str | Path | None = config.plm.model if config.train.classifier == "plm" else None
        if plan.mlm:
            filler = self._pretrain(mlm_stage)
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
        if plan.views:
            views |= stored_views(self._run(views_stage(splits.train, filler, config)), splits.train.texts)
        if plan.views and plan.method == "mixtext" and config.mixtext.views:
            of_sample = stored_views(self._run(views_stage(splits.sample, filler, config)), splits.sample)
            views |= {text: of_sample[text] for text in splits.pool if text in of_sample}
        vectors = given.vectors or (self._pretrain(vectors_stage) if plan.vectors else None)
        return replace(given, encoder=encoder, vectors=vectors, views=views)
