"""The recipe, from top to bottom. `run`, `train` and `study` all follow it."""

import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from classifier.embeddings.folder import ELMO_WEIGHTS
from classifier.embeddings.vectors import Vectors
from classifier.hardening import contrast_sentences, disguised, is_korean, with_identity_sentences
from classifier.kinds import KINDS
from classifier.linear.baseline import INVERSE_REGULARISATION, LinearScorer
from classifier.linear.regression import out_of_fold_logits
from classifier.teacher.fitting import blank_teacher, fit_to_labels, fit_to_targets, with_site_words
from classifier.teacher.model import Teacher
from classifier.teacher.regression import probabilities
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.plan import Plan
from kohate.pipeline.pretraining import Stages, mlm_stage, stored_views, vectors_stage, views_stage
from kohate.pipeline.saving import Trained, calibrate_and_save
from kohate.pipeline.start import Start, exclusive_outputs, starting_model, usable_start
from kohate_core.encoders.hub import STARTER, model_identity
from kohate_core.labels import Labelled
from kohate_core.messages import _
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.stage import Stage, Workspace, digest, digest_path

if TYPE_CHECKING:
    from kohate.pipeline.network import Trainer

# The bundled contrast sentences join the pool, as this share of its raw comments.
CONTRAST_SHARE = 0.15
# A teacher that knows only the labelled rows is far weaker than a large pretrained encoder.
LONE_TEACHER_SHARE = 0.2


@dataclass(frozen=True)
class Pretrained:
    """What is made of the raw comments with no label. A later run with more labels uses it again."""

    encoder: str | Path | None = None
    vectors: Path | None = None
    views: dict[str, list[str]] = field(default_factory=dict)
    """By their source."""
    notes: tuple[str, ...] = ()


def pretrain(splits: Splits, config: Config, stages: Stages) -> Pretrained:
    """Adapt the masked LM to the site, make views of the pool with it, and learn word vectors."""
    plan, notes = Plan.of(splits, config), []
    masked_lm: str | Path = config.mlm.model
    if plan.mlm:
        masked_lm = stages.run(mlm_stage(splits.corpus, config))
        if (accuracy := stages.results["mlm"]["masked_accuracy"]) < config.run.min_masked_accuracy:
            config = config.updated({"augment.operation": "delete-swap"})
            notes.append(
                _(
                    "The masked LM filled only {accuracy:.1%} of its dev masks correctly, so its fills were "
                    "not used. Views were made by deleting and swapping tokens. More text or a larger "
                    "budget would mend it.",
                    accuracy=accuracy,
                )
            )
            log.warning(notes[-1])
    views = stored_views(stages.run(views_stage(splits.sample, masked_lm, config))) if plan.views else []
    vectors = stages.run(vectors_stage(splits.corpus, config)) if plan.vectors else None
    encoder = masked_lm if config.plm.model == config.mlm.model else config.plm.model
    return Pretrained(
        encoder if config.train.classifier == "plm" else None,
        vectors,
        dict(zip(splits.sample, views, strict=False)),
        tuple(notes),
    )


def train(
    splits: Splits, pretrained: Pretrained, config: Config, workspace: Workspace, distil_only: bool = False
) -> Trained:
    """Train the teacher and the network. With `distil_only`, the pool keeps the starting model's answers."""
    settings, space, method = config.train, splits.train.space, Plan.of(splits, config).method
    start, notes = usable_start(splits, config, required=distil_only)
    labelled, pool = _training_rows(splits, config, with_contrast=start is not None)
    texts, labels = labelled.texts + pool, len(space.names)
    soft = on_first_rank(lambda: start.targets(texts)) if start else np.empty((len(texts), 0), np.float32)

    def fit_teacher(embeddings: np.ndarray | None) -> tuple[Teacher, np.ndarray]:
        return on_first_rank(lambda: _teacher(start, soft, labelled, pool, embeddings, splits, config))

    word_vectors = _mean_word_vectors(pretrained.vectors, texts)
    if settings.classifier == "teacher":
        alone, held_out = fit_teacher(word_vectors)
        return Trained(None, alone, start, held_out, notes=notes)

    from kohate.pipeline.network import Trainer, new_network
    from mixtext.schedule import Examples

    network = new_network(pretrained.encoder, pretrained.vectors, texts, soft.shape[1] or labels, config)
    views = normalised_views(pretrained.views, splits, config)
    trainer = Trainer(network, space, views, splits.validation.rewritten(splits.read), config, workspace)
    # The labels say nothing of the categories, so those keep the starting model's answers throughout.
    own_categories, pool_categories = np.split(soft[:, labels:], [len(labelled)])
    known = Examples(labelled.texts, np.hstack([labelled.targets, own_categories], dtype=np.float32))

    # 1. The teacher learns the labels, with topics from the adapted encoder.
    on_starter = pretrained.encoder and (config.plm.model, config.plm.head) == (STARTER, "max")
    inherits = bool(on_starter and start and start.is_about_abuse)
    if not inherits:
        trainer.probe(Examples(texts, soft) if start else known)
    teacher, out_of_fold, share = None, None, config.teacher_share
    if share and settings.blend is None and not start and trainer.has_large_encoder:
        share = LONE_TEACHER_SHARE
    if share:
        teacher, out_of_fold = fit_teacher(trainer.embeddings(texts) if pretrained.encoder else word_vectors)

    # 2. The network learns what the starting model knows, and then the labels.
    if inherits:
        trainer.start_from_starter()
    if start and not (inherits and settings.start_from == STARTER):
        trainer.distil(Examples(texts, soft))
    guesses_online = method == "mixtext" and config.mixtext.guesses == "online"
    if len(labelled) and not guesses_online:
        trainer.fine_tune(known, labelled.shares(), mix=method == "tmix")

    # 3. The two guess the pool's labels together, and the network learns each guess on the comment's views.
    if method == "mixtext":
        guesses = soft[len(labelled) :] if distil_only else None
        if guesses is None and not (guesses_online and len(labelled)):
            logits = _mean_logits(trainer, teacher, pool, share)[:, :labels]
            guesses = np.hstack([probabilities(logits, exclusive_outputs(space)), pool_categories])
        if len(labelled):
            trainer.mixtext(known, labelled.shares(), Examples(pool, guesses))
        else:
            trainer.distil(Examples(pool, guesses), "self-training")
    return Trained(network, teacher, start, out_of_fold, method, trainer.history, notes, share)


def _training_rows(splits: Splits, config: Config, with_contrast: bool) -> tuple[Labelled, list[str]]:
    """The labelled rows and the pool as the model reads them, each followed by bundled sentences."""
    labelled, pool = splits.train.rewritten(splits.read), list(map(splits.read, splits.pool))
    if not config.train.hardening:
        return labelled, pool
    if with_contrast and labelled.space.clean is not None and is_korean(pool):
        sentences = contrast_sentences(round(CONTRAST_SHARE * len(pool)), config.seed)
        pool += map(splits.read, filter(splits.is_usable, sentences))
    return with_identity_sentences(labelled, config.seed), pool


def _teacher(
    start: Start | None,
    soft: np.ndarray,
    labelled: Labelled,
    pool: list[str],
    embeddings: np.ndarray | None,
    splits: Splits,
    config: Config,
) -> tuple[Teacher, np.ndarray]:
    """The teacher, and its out-of-fold logits for the user's own rows."""
    texts, space = labelled.texts + pool, labelled.space
    teacher = start and start.teacher()
    if not teacher:
        teacher = blank_teacher(texts, soft.shape[1] or len(space.names))
        if start:
            teacher = fit_to_targets(teacher, texts, soft, exclusive_outputs(space))
    elif pool and config.train.start_from == STARTER and space.clean is not None:
        # Any other model has met the site's words already, and would count them again each generation.
        teacher = with_site_words(teacher, pool[: len(splits.pool)], space)
    if not len(labelled):
        return teacher, labelled.targets.astype(np.float32)
    words = tuple(word for word in map(splits.normalise, config.train.seed_words) if word.strip())
    teacher, out_of_fold = fit_to_labels(teacher, labelled, pool, embeddings, words)
    return teacher, out_of_fold[: len(splits.train)]


def _mean_word_vectors(folder: Path | None, texts: list[str]) -> np.ndarray | None:
    has_table = folder and not (folder / ELMO_WEIGHTS).is_file()
    return Vectors.load(folder).mean_vectors(texts) if folder and has_table else None


def _mean_logits(trainer: Trainer, teacher: Teacher | None, texts: list[str], share: float) -> np.ndarray:
    logits = trainer.logits(texts)
    return (1 - share) * logits + share * teacher.logits(texts) if teacher else logits


def normalised_views(given: dict[str, list[str]], splits: Splits, config: Config) -> dict[str, list[str]]:
    """Normalised, by their source. One that has turned into held-out text is dropped."""
    chance, views = random.Random(config.seed), defaultdict[str, list[str]](list)
    # Rows of every class are disguised, or the disguise itself would become the sign of abuse.
    own = map(splits.read, splits.train.texts) if config.train.hardening else ()
    for source, texts in chain(given.items(), [(text, [disguised(text, chance)]) for text in own]):
        views[splits.read(source)] += (splits.read(view) for view in texts if splits.is_usable(view))
    return dict(views)


def _baseline(splits: Splits) -> Trained:
    rows = splits.train.rewritten(splits.normalise)
    scorer = LinearScorer.fit(rows)
    out_of_fold = out_of_fold_logits(scorer.tfidf.transform(rows.texts), rows, INVERSE_REGULARISATION)
    return Trained(None, scorer, None, out_of_fold)


def classifier_stage(
    splits: Splits, pretrained: Pretrained, config: Config, distil_only: bool = False
) -> Stage:
    """The stage that makes a model folder."""
    kind = config.train.classifier

    def produce(workspace: Workspace) -> dict[str, Any]:
        if kind == "linear":
            trained = on_first_rank(lambda: _baseline(splits))
        else:
            trained = train(splits, pretrained, config, workspace, distil_only)
        trained = replace(trained, notes=(*splits.notes, *pretrained.notes, *trained.notes))
        return on_first_rank(lambda: calibrate_and_save(trained, splits, config, workspace.draft))

    groups = ["seed", "train", "decisions", *[kind, "fit", "mixtext"] * KINDS[kind].is_network]
    start = starting_model(config)
    identity = {
        "encoder": pretrained.encoder and model_identity(pretrained.encoder),
        "vectors": pretrained.vectors and digest_path(pretrained.vectors),
        "views": digest(list(pretrained.views.items())),
        "start": start and digest_path(start.folder),
        "distil only": distil_only,
        "may use the starter": splits.may_use_starter,
    }
    return Stage(kind, config.of(*groups) | splits.identity | identity, produce)


def baseline_stage(splits: Splits, config: Config) -> Stage:
    """TF-IDF of the labelled text, with nothing added."""
    plain = config.updated({"train.classifier": "linear", "train.method": None})
    plain = plain.updated({"decisions.allow": [], "decisions.always_hold": None})
    return classifier_stage(splits, Pretrained(), plain)
