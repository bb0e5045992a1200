"""The stages that need no labels: the masked LM, its views, and the word vectors. Each is resumable."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from augment.mlm.settings import SCRATCH
from classifier.text.normalise import NORMALISERS
from kohate.config import Config
from kohate_core.batching import sample_rows, spans
from kohate_core.corpus import Texts
from kohate_core.encoders.hub import model_identity
from kohate_core.runtime.progress import log, progress_bar
from kohate_core.runtime.ranks import map_across_ranks, on_first_rank
from kohate_core.storage.atomic import write_json
from kohate_core.storage.stage import Stage, Workspace, digest

VIEWS = "views.json"
CHUNK_ROWS = 1024


@dataclass
class Stages:
    """Runs each stage in a folder of its own, where a later run with the same inputs finds the result."""

    place: Callable[[Stage], Path]
    results: dict[str, dict[str, Any]] = field(default_factory=dict)

    def run(self, stage: Stage) -> Path:
        folder = self.place(stage)
        log.info("Stage: %s", stage.name)
        self.results[stage.name] = stage.run(folder, overwrite=True)
        return folder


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
    return Stage("mlm", config.of("mlm", "fit") | identity, produce)


def views_stage(texts: list[str], masked_lm: str | Path, config: Config) -> Stage:
    def produce(space: Workspace) -> dict[str, Any]:
        from augment.views import ViewMaker

        maker = ViewMaker(masked_lm, config.augment, config.pretraining_seed)

        def chunk(span: tuple[int, int]) -> dict[str, Any]:
            saved, part = space.work / f"{span[0]}.json", slice(*span)
            if not saved.exists():
                views, rejections = maker.make(texts[part])
                write_json(
                    saved, {"views": [[view.text for view in row] for row in views], "rejections": rejections}
                )
            bar.update(span[1] - span[0])
            return json.loads(saved.read_text(encoding="utf-8"))

        with progress_bar(label="views", unit="row", total=len(texts)) as bar:
            chunks = map_across_ranks(chunk, spans(len(texts), CHUNK_ROWS))
        by_row = [row for chunk in chunks for row in chunk["views"]]
        on_first_rank(lambda: write_json(space.draft / VIEWS, by_row))
        return {
            "views": sum(map(len, by_row)),
            "changed": sum(view != text for text, row in zip(texts, by_row, strict=True) for view in row),
            "rejections": dict(sum((Counter(chunk["rejections"]) for chunk in chunks), Counter())),
        }

    identity = {"weights": model_identity(masked_lm), "seed": config.pretraining_seed, "rows": digest(texts)}
    return Stage("views", config.of("augment") | identity, produce)


def stored_views(folder: Path) -> list[list[str]]:
    """The views of each text that a views stage was given."""
    return list(json.loads((folder / VIEWS).read_bytes()))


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
    return Stage("vectors", config.of("embed", *["fit"] * uses_loop) | identity, produce)
