"""Faults that are cheap to find before a run, and dear to find in the middle of one."""

from classifier.decisions.fitting import check_decisions
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.materials import may_be_taught
from kohate.pipeline.plan import Plan
from kohate_core.encoders.hub import locate, model_identity
from kohate_core.errors import KohateError
from kohate_core.runtime.ranks import on_first_rank


def check_run(splits: Splits, plan: Plan, config: Config) -> list[str]:
    """Refuse settings that cannot be honoured, fetch the pretrained models, and return their identities."""
    check_decisions(config.decisions, splits.train.space, len(splits.traffic))
    if config.train.seed_words and not may_be_taught(config):
        raise KohateError("Seed words are a prior of the teacher, and these settings train no teacher.")
    identities = on_first_rank(lambda: [model_identity(name) for name in plan.models])
    if plan.models or config.train.classifier == "plm":
        _check_encoders(splits, plan, config)
    return identities


def _check_encoders(splits: Splits, plan: Plan, config: Config) -> None:
    from kohate_core.encoders.loading import load_config
    from kohate_core.encoders.tokens import check_tokenizer
    from mixtext.tmix import check_layers

    depths = {name: load_config(locate(name)).num_hidden_layers for name in plan.models}
    for name in plan.models:
        check_tokenizer(locate(name), splits.train.texts)
    if config.train.classifier == "plm" and plan.method != "supervised":
        depth = depths.get(config.plm.model, config.mlm.scratch.layers)
        check_layers(config.mixtext.layers, config.plm.frozen_layers(depth), depth)
