"""Faults that are cheap to find before a run, and dear to find in the middle of one."""

from kohate.config import Config
from kohate.pipeline.plan import Plan
from kohate_core.encoders.hub import locate, model_identity
from kohate_core.encoders.loading import load_config
from kohate_core.runtime.ranks import on_first_rank
from mixtext.tmix import check_layers


def check_models(plan: Plan, config: Config) -> list[str]:
    """Fetch the pretrained models, check the mix layers against their depth, and return their identities."""
    identities = on_first_rank(lambda: [model_identity(name) for name in plan.models])
    depths = {name: load_config(locate(name)).num_hidden_layers for name in plan.models}
    if config.train.classifier == "plm" and plan.method != "supervised":
        depth = depths.get(config.plm.model, config.mlm.scratch.layers)
        check_layers(config.mixtext.layers, config.plm.frozen_layers(depth), depth)
    return identities
