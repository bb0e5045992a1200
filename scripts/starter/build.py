"""Build a starter: python -m scripts.starter.build WORK [--model NAME] [--out DIR]

It reads the open sets that `kohate data fetch open` downloads. `--model` is any encoder that `kohate run`
takes. It is adapted to the open text first, unless it is the bundled masked LM, which has read that already.
If the build is stopped, the same command goes on from the checkpoints in WORK.
"""

import argparse
import logging
import random
import shutil
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from classifier.categories import CATEGORY_OUTPUTS
from classifier.decisions.policy import Policy
from classifier.decisions.thresholds import HELD_BY_DEFAULT, SURE
from classifier.hardening import disguised
from classifier.linear.regression import Regression
from classifier.manifest import Manifest
from classifier.model import Classifier, save_seen
from classifier.posts import NEW_MODELS
from classifier.teacher.blend import TEACHER_FOLDER
from classifier.teacher.fitting import blank_teacher, fit_to_targets
from classifier.teacher.regression import probabilities
from classifier.text.normalise import NORMALISERS
from classifier.text.sentences import sentences
from classifier.text.words import commonest
from kohate.config import Config, resolve
from kohate.data.open_sets import Row
from kohate.pipeline.network import Trainer, new_network
from kohate.pipeline.pretraining import Stages, mlm_stage, stored_views, views_stage
from kohate.pipeline.saving import Trained, save_model
from kohate_core.corpus import Texts
from kohate_core.encoders.hub import STARTER
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.storage.stage import Stage, Workspace
from mixtext.schedule import Examples
from scripts.starter.open_text import open_rows
from scripts.starter.rows import Sources, contrast_rows, open_labels, targets_of, without_checks

SPACE = LabelSpace(("bad", "clean"), clean="clean")
COMMENTS = ("beep", "kodoli", "curse", "zizun", "kote", "beep_unlabeled", "kocasm")
LONGEST, MOST_JOINED = 200, 4
# Outside these scores the small encoder seldom overturns the teacher. A larger one would, and gets no band.
BAND = (0.42, 0.8)
SETTINGS = {
    "mlm.token_budget": 100_000_000,
    "mlm.fit.epochs": 8,
    "augment.views": 1,
    "plm.fit.batch_size": 64,
    "plm.fit.epochs": 2,
    "mixtext.unlabeled_ratio": 3,
    "mixtext.unlabeled_weight": 2,
    "mixtext.epochs": 1,
}


@dataclass(frozen=True)
class Design:
    """These were chosen on the training pools of the tasks that the starter is measured on."""

    reviews: int = 30_000
    everyday: int = 10_000
    posts: int = 25_000
    words: int = 30_000
    verdict: tuple[tuple[str, float], ...] = (("hate", 0.35), ("profanity", 0.3))
    """The abuse score is a weighted mean of these outputs and of `bad`, whose weight is 1."""
    threshold: float = -1.3
    """The mean log odds at which a comment is held. They are moved to 0."""


def train_starter(
    sources: Sources,
    encoder: str | Path,
    config: Config,
    design: Design,
    stages: Stages,
    workspace: Workspace,
) -> tuple[Trained, list[str]]:
    """The recipe of `kohate run`, on soft labels. Also returns the labelled texts."""
    chance, normalise = random.Random(config.seed), NORMALISERS[config.train.normalisation]

    def read(text: str) -> str:
        return normalise(text)[:LONGEST]

    rows = without_checks(chain(open_labels(sources), *contrast_rows(sources).values()))
    known = Examples([read(row.text) for row in rows], targets := targets_of(rows))
    pool = [read(row.text) for row in _raw_rows(sources, design, chance)]
    fills = stored_views(stages.run(views_stage(pool, encoder, config)))
    views = {text: [*made, read(disguised(text, chance))] for text, made in zip(pool, fills, strict=True)}

    outputs = targets.shape[1]
    teacher = fit_to_targets(blank_teacher(known.texts, outputs), known.texts, targets, exclusive=2)
    network = new_network(encoder, None, (), outputs, config)
    trainer = Trainer(network, SPACE, {}, Labelled.empty(SPACE), config, workspace)
    trainer.probe(known)
    trainer.fine_tune(known, None)

    def guessed(texts: list[str]) -> np.ndarray:
        return probabilities((trainer.logits(texts) + teacher.logits(texts)) / 2, exclusive=2)

    # A set's labels say nothing of the categories, and harmless text has none.
    targets = np.where(np.isnan(targets), guessed(list(known.texts)), targets)
    guesses = guessed(pool)
    for each in (targets, guesses):
        each[:, 2:] = np.minimum(each[:, 2:], 2 * each[:, :1])
    posts, worst = _posts(pool, guesses, design.posts, chance)
    trainer.views = views
    trainer.mixtext(Examples(known.texts, targets), None, Examples(pool + posts, np.vstack([guesses, worst])))

    return Trained(network, teacher), [*(row.text for row in rows), *known.texts]


def _raw_rows(sources: Sources, design: Design, chance: random.Random) -> list[Row]:
    reviews = chance.sample(sources["nsmc"], design.reviews)
    everyday = chance.sample(sources["chatbot"] + sources["3i4k"], design.everyday)
    return without_checks([*chain(*(sources[name] for name in COMMENTS)), *reviews, *everyday])


def distil_teacher(folder: Path, sources: Sources, design: Design, seed: int) -> None:
    """Teach a saved starter's teacher what the two halves say together, since it mostly answers alone.

    It has only met whole comments, and is too sure of a lone word or a short sentence.
    """
    model = Classifier.load(folder)
    blend, rows = replace(model.scorer, band=None), _raw_rows(sources, design, random.Random(seed))
    comments = [model.normalise(row.text)[:LONGEST] for row in rows]
    pieces = chain.from_iterable(sentences(text, 0, LONGEST) for text in comments)
    words = commonest(chain.from_iterable(map(str.split, comments)), design.words)
    written = (model.normalise(row.text) for row in without_checks(chain(*contrast_rows(sources).values())))
    texts = list(dict.fromkeys(chain(comments, pieces, words, written)))
    targets = probabilities(blend.logits(texts), exclusive=2)
    fit_to_targets(blend.teacher, texts, targets, exclusive=2).save(folder / TEACHER_FOLDER)


@torch.no_grad()
def with_verdict(trained: Trained, design: Design) -> Trained:
    """Fold the design's mix of outputs, and its threshold, into the last layer of both halves."""
    lead = np.float32([1, -1, *(dict(design.verdict).get(name, 0) for name in CATEGORY_OUTPUTS)])
    mix, shift = np.eye(len(lead), dtype=np.float32), np.zeros_like(lead)
    mix[:, :2] = np.outer(lead / lead[2:].sum(initial=1), [0.5, -0.5])
    shift[:2] = -design.threshold / 2, design.threshold / 2
    head, (weight, bias) = trained.network.output.cpu(), trained.linear.regression
    head.weight.copy_(torch.from_numpy(mix.T) @ head.weight)
    head.bias.copy_(head.bias @ torch.from_numpy(mix) + torch.from_numpy(shift))
    return replace(
        trained, linear=replace(trained.linear, regression=Regression(weight @ mix, bias @ mix + shift))
    )


def _posts(
    texts: list[str], targets: np.ndarray, count: int, chance: random.Random
) -> tuple[list[str], np.ndarray]:
    """Any comment among a few harmless ones. Such a post is as abusive as its worst comment."""
    short = [row for row, text in enumerate(texts) if len(text) <= LONGEST // MOST_JOINED]
    harmless = [row for row in short if targets[row, 0] < 0.5]
    posts = [
        [chance.choice(short), *chance.choices(harmless, k=chance.randrange(1, MOST_JOINED))]
        for _ in range(count)
    ]
    worst = np.array([targets[post].max(0) for post in posts], np.float32).reshape(count, targets.shape[1])
    worst[:, 1] = 1 - worst[:, 0]
    return [" ".join(texts[row] for row in chance.sample(post, len(post))) for post in posts], worst


def save_starter(trained: Trained, labelled: list[str], config: Config, folder: Path) -> None:
    manifest = Manifest(
        kind="plm",
        labels=SPACE.names,
        multi_label=False,
        clean_label=SPACE.clean,
        normalisation=config.train.normalisation,
        policy=Policy(review_threshold=0.5, hold_thresholds=dict.fromkeys(HELD_BY_DEFAULT, SURE)),
        posts=NEW_MODELS,
        side_outputs=CATEGORY_OUTPUTS,
        teacher_share=0.5,
        network_band=BAND if config.mlm.model == STARTER else None,
        record={"description": "The starter, an encoder and a linear teacher, trained on open data"},
    )
    folder.mkdir(parents=True, exist_ok=True)
    save_model(trained, manifest, folder)
    save_seen(labelled, folder)
    manifest.save(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default=STARTER)
    parser.add_argument("--out", type=Path, help="The model folder to write. The default is WORK/filter.")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    config = resolve({"recipe": "offline", "settings": SETTINGS}, {"mlm.model": arguments.model})
    sources, stages = open_rows(), Stages(lambda stage: arguments.work / stage.name)
    encoder = arguments.model
    if encoder != STARTER:
        encoder = stages.run(mlm_stage(Texts.of(row.text for row in chain(*sources.values())), config))

    def produce(workspace: Workspace) -> dict[str, object]:
        trained, labelled = train_starter(sources, encoder, config, Design(), stages, workspace)
        save_starter(with_verdict(trained, Design()), labelled, config, workspace.draft)
        distil_teacher(workspace.draft, sources, Design(), config.seed)
        return {}

    built = stages.run(Stage("filter", config.of(*Config.model_fields) | vars(Design()), produce))
    if arguments.out:
        shutil.copytree(built, arguments.out, ignore=shutil.ignore_patterns(".*"))


if __name__ == "__main__":
    main()
