"""Which label means harmless. Where its name does not say, the starter reads the comments to find out."""

from dataclasses import replace

import numpy as np

from classifier.decisions.abuse import no_clean_label
from classifier.model import Classifier
from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings
from kohate_core.encoders.hub import STARTER
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log

ROWS_READ = 200
# The starter flags an abusive class at least this much more often than the harmless one. A negative class
# that is not abuse, such as bad film reviews, stays below it.
LEAST_GAP = 0.3
# How many standard errors that gap needs to choose the harmless label, and to doubt the usual choice.
SURE, DOUBTFUL = 2.5, 1.5


def with_harmless_label(labelled: Labelled, settings: DataSettings) -> Labelled:
    """0 and 1 do not say it, since some files use 0 for harmless and some for abuse."""
    space = labelled.space
    is_named = space.clean is not None and not space.clean.isdigit()
    if settings.clean_label or is_named or space.multi_label or not labelled.targets.any(0).all():
        return labelled
    starter, classes = Classifier.load(STARTER), [np.flatnonzero(column) for column in labelled.targets.T]
    samples = [
        [labelled.texts[row] for row in rows[sample_rows(len(rows), ROWS_READ, 0)]] for rows in classes
    ]
    sizes = np.array(list(map(len, samples)))
    shares = np.array([np.mean([p.action != "allow" for p in starter.predict(texts)]) for texts in samples])
    calmest, overall = shares.argmin(), shares @ sizes / sizes.sum()
    gaps = np.delete(shares - shares[calmest], calmest)
    errors = np.delete(np.sqrt(overall * (1 - overall) * (1 / sizes + 1 / sizes[calmest])), calmest) + 1e-9
    seen = ", ".join(f"{share:.0%} of '{name}'" for name, share in zip(space.names, shares, strict=True))
    clean: str | None = space.names[calmest]
    if len(gaps) and (gaps >= LEAST_GAP).all() and (gaps >= SURE * errors).all():
        cause = f"The starter flags {seen}"
    elif space.clean is not None and (clean == space.clean or (gaps < DOUBTFUL * errors).all()):
        clean, cause = space.clean, f"The text does not settle it (the starter flags {seen}), and 0 is usual"
    else:
        log.warning(f"The model will have no harmless label, and no actions. {no_clean_label(space)}")
        return replace(labelled, space=replace(space, clean=None))
    log.warning(f"Taking '{clean}' as the harmless label. {cause}. To choose, --set data.clean_label=LABEL.")
    return replace(labelled, space=replace(space, clean=clean))
