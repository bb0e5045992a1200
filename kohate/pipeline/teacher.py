"""Fit a run's teacher: gather its priors, and choose the rows that may weigh them."""

from pathlib import Path

import numpy as np

from classifier.embeddings.folder import ELMO_WEIGHTS
from classifier.embeddings.vectors import Vectors
from classifier.hardening import contrast_for_pool, hostile_sentences, with_identity_sentences
from classifier.kinds import KINDS
from classifier.teacher.fitting import fit_teacher
from classifier.teacher.priors import ModelPrior, Prior, SeedWords
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.lesson import Lesson
from kohate.pipeline.materials import Materials, prior_model
from kohate_core.runtime.progress import log

FEWEST_NEW_ROWS = 10
HOSTILE_ROWS = 400


def teach(splits: Splits, materials: Materials, config: Config, folder: Path) -> Lesson:
    """Fit the teacher, and save it in `folder`."""
    settings, labelled, notes = config.train, splits.train, []
    priors: list[Prior] = []
    if model := prior_model(config):
        name = Path(settings.start_from).name
        priors.append(ModelPrior(name, model.folder, model.manifest, model.scorer, settings.normalisation))
        # A prior looks perfect on rows that it was trained on, and would get too much weight from them.
        is_new = ~model.seen(labelled.texts)
        if labelled.targets[is_new].sum(0).min() >= FEWEST_NEW_ROWS:
            labelled = labelled.take(is_new.nonzero()[0])
        elif is_new.mean() < 0.5:
            notes.append(
                f"{name} was trained on {(~is_new).sum():,} of the {len(is_new):,} labelled rows, so "
                "scores measured on them are too good. Label new rows, or pass --start-from none."
            )
    if words := tuple(word for word in map(splits.normalise, settings.seed_words) if word.strip()):
        priors.append(SeedWords(words))
    has_table = materials.vectors and not (materials.vectors / ELMO_WEIGHTS).is_file()
    rows = with_identity_sentences(labelled, settings.identity_share, config.seed).rewritten(splits.normalise)
    pool = splits.normalised(splits.pool)
    vectors = Vectors.load(materials.vectors or "") if has_table else None
    hostile = splits.normalised(hostile_sentences(HOSTILE_ROWS, 0)) if settings.identity_share else []
    fitted = fit_teacher(rows, pool, priors, vectors, hostile)
    fitted.teacher.save(folder)

    used = tuple(prior.name for prior in fitted.teacher.priors) + ("word vectors",) * bool(has_table)
    log.info("The teacher's priors: %s.", ", ".join(used) or "none")
    notes += [
        f"The teacher left out {name}, which showed no bearing on these labels." for name in fitted.unused
    ]
    for note in notes:
        log.warning(note)
    # A teacher that has only the site's labels to go on would label them wrongly.
    has_model = any(isinstance(prior, ModelPrior) for prior in fitted.teacher.priors)
    is_wanted = has_model and settings.identity_share and KINDS[settings.classifier].is_network
    sentences = contrast_for_pool(splits.train, len(pool), config.seed) if is_wanted else []
    contrast = list(filter(splits.is_usable, sentences))
    logits = fitted.teacher.logits(splits.normalised(splits.yardstick + contrast))
    on_yardstick, on_contrast = np.split(logits, [len(splits.yardstick)])
    out_of_fold, on_pool = fitted.out_of_fold[: len(labelled)], np.vstack([fitted.pool_logits, on_contrast])
    return Lesson(labelled, out_of_fold, on_yardstick, on_pool, used, tuple(notes), tuple(contrast))
