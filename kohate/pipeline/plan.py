"""Which stages a model needs, and the faults that are cheap to find before they run."""

from dataclasses import dataclass

from augment.mlm.settings import SCRATCH
from classifier.decisions.fitting import check_decisions
from classifier.kinds import KINDS
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.start import starting_model
from kohate_core.encoders.hub import locate, model_identity
from kohate_core.errors import KohateError
from kohate_core.runtime.ranks import on_first_rank

# Fewer unlabeled rows than this would be met again at every step.
FEWEST_POOL_ROWS = 32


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
        kind, method = config.train.classifier, _method(splits, config)
        views = config.run.augment and method == "mixtext"
        adapts_encoder = kind == "plm" and config.plm.model == config.mlm.model
        mlm = (config.run.adapt or config.mlm.model == SCRATCH) and (views or adapts_encoder)
        models = [config.mlm.model] * (mlm or views) + [config.plm.model] * (kind == "plm")
        vectors = kind == "textcnn" and config.textcnn.variant != "rand"
        return cls(method, mlm, views, vectors, tuple(dict.fromkeys(m for m in models if m != SCRATCH)))

    def describe(self, splits: Splits, config: Config) -> str:
        kind = config.train.classifier
        steps = {
            f"adapt {config.mlm.model} to {len(splits.corpus):,} distinct comments": self.mlm,
            f"make {config.augment.views} views each of {len(splits.sample):,} of them": self.views,
            f"learn {config.embed.method} vectors": self.vectors,
            f"train a {kind} classifier on {len(splits.train):,} labels ({self.method})": True,
        }
        return f"Plan: {'; '.join(step for step, is_planned in steps.items() if is_planned)}."


def _method(splits: Splits, config: Config) -> str:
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


def check_run(splits: Splits, config: Config) -> list[str]:
    """Refuse settings that cannot be honoured, fetch the pretrained models, and return their identities."""
    plan, kind = Plan.of(splits, config), config.train.classifier
    start, space = starting_model(config), splits.train.space
    has_categories = bool(start and start.manifest.has_categories)
    check_decisions(config.decisions, space, len(splits.traffic), has_categories=has_categories)
    if config.train.seed_words and kind != "teacher" and (kind == "linear" or not config.teacher_share):
        raise KohateError("Seed words are a feature of the teacher, and these settings train no teacher.")
    identities = on_first_rank(lambda: [model_identity(name) for name in plan.models])
    if plan.models or kind == "plm":
        _check_encoders(splits, plan, config)
    return identities


def _check_encoders(splits: Splits, plan: Plan, config: Config) -> None:
    from kohate_core.encoders.loading import load_config
    from kohate_core.encoders.tokens import check_tokenizer
    from mixtext.tmix import check_layers

    depths = {name: load_config(locate(name)).num_hidden_layers for name in plan.models}
    for name in plan.models:
        check_tokenizer(locate(name), splits.train.texts + splits.pool)
    if config.train.classifier == "plm":
        depth = depths.get(config.plm.model, config.mlm.scratch.layers)
        check_layers(config.mixtext.layers, config.plm.frozen_layers(depth), depth)
