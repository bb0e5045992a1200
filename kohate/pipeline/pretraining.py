"""The two stages that learn from raw text: the masked LM and the word vectors."""

from functools import partial
from typing import Any

from augment.mlm.settings import SCRATCH
from classifier.text.normalise import NORMALISERS
from kohate.config import Config, migrated_identity
from kohate_core.batching import sample_rows
from kohate_core.corpus import Texts
from kohate_core.encoders.hub import model_identity
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.atomic import write_json
from kohate_core.storage.stage import Stage, Workspace


def mlm_stage(corpus: Texts, config: Config) -> Stage:
    def produce(space: Workspace) -> dict[str, Any]:
        from augment.mlm.train import train_masked_lm

        figures = train_masked_lm(corpus, space, config.mlm, config.fit, config.pretraining_seed)
        on_first_rank(lambda: write_json(space.draft / "metrics.json", figures))
        return figures

    model = config.mlm.model
    identity = {
        "corpus": corpus.digest,
        "weights": model if model == SCRATCH else model_identity(model),
        "seed": config.pretraining_seed,
    }
    return Stage("mlm", config.of("mlm", "fit") | identity, produce, migrated_identity)


def vectors_stage(corpus: Texts, config: Config) -> Stage:
    # Only ELMo trains through the loop, which needs every rank.
    uses_loop = config.embed.method == "elmo"

    def produce(space: Workspace) -> dict[str, Any]:
        from classifier.embeddings.train import train_embedding

        rows = sample_rows(len(corpus), config.embed.max_texts, config.pretraining_seed)
        texts = Texts.of(map(NORMALISERS[config.train.normalisation], (corpus[row] for row in rows.tolist())))
        learn = partial(
            train_embedding, texts, space.draft, config.embed, config.fit, config.pretraining_seed, space.work
        )
        return learn() if uses_loop else on_first_rank(learn)

    identity = {
        "corpus": corpus.digest,
        "normalisation": config.train.normalisation,
        "seed": config.pretraining_seed,
    }
    return Stage("vectors", config.of("embed", *["fit"] * uses_loop) | identity, produce, migrated_identity)
