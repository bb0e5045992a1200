"""`suggest`: the labelled file again, with the rows to label next and the labels to check on top."""

from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from classifier.model import Classifier
from classifier.review import doubtful_labels, most_useful, sampling_weights
from kohate.config import Config, Options, resolve
from kohate.data.inputs import Files, Sample, Sources, is_labelled, listed, sample_comments, texts_of
from kohate.data.worksheet import Place, worksheet
from kohate_core.corpus import DataSettings, Source, Table, read_labels, write_table
from kohate_core.corpus.cleaning import BLANK, fingerprint
from kohate_core.corpus.writing import output_format
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.single_file import output_file

SCORED_ROWS = 100_000
SCORED_ROWS_OF_AN_ENCODER = 20_000


def suggest(
    model: str | Path | Classifier,
    train: Source,
    out: str | Path | None = None,
    *,
    unlabeled: Sources = None,
    test: Sources = None,
    count: int = 200,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Every row of `train`, below `count` comments to label next. The column `to_do` says what each needs.

    Args:
        model: a loaded model, a model folder or `starter`. Its labels need not be those of `train`.
        train: the rows labelled so far, if any. Its rows with no label may be suggested too.
        out: the file to write, and then the number of rows of each kind is returned. With none, the rows
            are returned as a DataFrame.
        unlabeled: raw comments to choose from.
        test: comments that must not be suggested.
        count: how many comments to suggest.
        overwrite: replace `out`, unless it was edited since `suggest` wrote it.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    config = resolve(options, uses=("data", "seed"))
    if count < 0:
        raise KohateError(f"The count of comments to suggest is {count}. Give 0 or more.")
    classifier = Classifier.open(model)

    def make() -> tuple[pa.Table, dict[str, int]]:
        return _suggestions(classifier, Files.read(config.data, train, unlabeled, None, test), count, config)

    if out is None:
        import pandas

        # Through Python objects, since pandas would turn whole numbers beside a blank into floats.
        return pandas.DataFrame(make()[0].to_pydict(), dtype=object)
    output_format(out, config.data)
    inputs = [[train, *listed(unlabeled), *listed(test)], classifier.folder, options.get("recipe")]
    with output_file(out, "suggest", overwrite, inputs) as draft:
        rows, counts = make()
        on_first_rank(lambda: write_table(draft, [rows], config.data))
    return counts


def _suggestions(
    classifier: Classifier, files: Files, count: int, config: Config
) -> tuple[pa.Table, dict[str, int]]:
    tables = [files.train, *files.unlabeled]
    labelled = _labelled_rows(files.train, config.data, classifier.space)

    most = SCORED_ROWS_OF_AN_ENCODER if classifier.kind == "plm" else SCORED_ROWS
    sample = sample_comments(tables, labelled.rows, max(most, count), config.seed)
    known = set(map(fingerprint, chain(labelled.texts, texts_of(files.held_out))))
    # The model's guess is not shown for new rows, since people tend to accept it.
    fresh = _to_label(classifier, sample, known, count, len(labelled), config.seed)
    checks = _to_check(classifier, labelled)

    rows = worksheet(tables, labelled, fresh, checks, config.data)
    others = len(rows) - len(fresh) - len(checks)
    return rows, {"rows to label": len(fresh), "labels to check": len(checks), "other rows": others}


def _labelled_rows(table: Table, settings: DataSettings, space: LabelSpace) -> Labelled:
    """The file's rows under the model's labels, or under its own where it has others."""
    if not is_labelled(table, settings, space):
        log.warning(f"{table.name} has no labels yet. If it has, name their column with --label-column.")
        return Labelled.empty(space)
    if space.multi_label or len(settings.label_column) < 2:
        with suppress(KohateError):
            return read_labels(table, settings, space, rename=False)
    labelled = read_labels(table, settings)
    log.info(f"{table.name} has other labels than the model's, and keeps them.")
    return labelled


def _to_label(
    model: Classifier, sample: Sample, known: set[int], count: int, labelled: int, seed: int
) -> list[Place]:
    """The places of the comments that would teach most, among those with no fingerprint in `known`."""
    firsts: dict[int, int] = {}
    for index, text in enumerate(sample.texts if count else ()):
        if (key := fingerprint(text)) != BLANK and key not in known:
            firsts.setdefault(key, index)
    pool = list(firsts.values())
    texts = [sample.texts[index] for index in pool]
    weights = sampling_weights(model.probabilities(texts), model.policy, model.space, labelled)
    picks = most_useful(list(map(model.normalise, texts)), weights, count, seed)
    return [sample.places[pool[pick]] for pick in picks]


def _to_check(model: Classifier, labelled: Labelled) -> dict[Place, str]:
    suspects, guesses = doubtful_labels(labelled.rewritten(model.normalise))
    names = np.array(labelled.space.names)
    return {
        (0, row): ", ".join(names[guess]) or "none of the labels"
        for row, guess in zip(labelled.rows[suspects].tolist(), guesses, strict=True)
    }
