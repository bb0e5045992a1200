"""`predict`: label every row of a corpus."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Unpack, cast

import pyarrow as pa

from classifier.folder import model_folder
from classifier.model import Classifier, Precision
from classifier.prediction import Prediction, column_names
from classifier.rules import Rules, RulesSource
from kohate.config import Options, resolve
from kohate.data.inputs import one_table
from kohate.evaluation.columns import answer_columns
from kohate_core.batching import spans
from kohate_core.corpus import Source, Table, add_columns, check_output, write_table
from kohate_core.corpus.python_texts import checked_texts, is_pandas
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import progress_bar
from kohate_core.runtime.ranks import map_across_ranks, on_first_rank, rank, world_size
from kohate_core.storage.inputs import refuse_inputs


def predict(
    model: str | Path | Classifier,
    source: Source,
    out: str | Path | None = None,
    *,
    explain: bool = False,
    mask: bool = False,
    rules: RulesSource | None = None,
    precision: Precision = "auto",
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Every row of `source`, in order, with its `prediction`, `scores` and `action`.

    With no `out`, the rows come back as a DataFrame, which keeps the index of a pandas `source`. With one,
    they are written to that file, and the counts of rows, labels and actions come back. `overwrite` lets
    the file be replaced. `model` is a folder, `starter` or a loaded model. `explain`, `mask` and `rules`
    are those of `Classifier.predict`, and `precision` is that of `Classifier.load`.
    `options` are those that every command takes: see `Options`.
    """
    config = resolve(options, uses=("data",))
    if out is not None:
        folder = model.folder if isinstance(model, Classifier) else model_folder(model)
        on_first_rank(lambda: _check_out(out, source, [folder, rules, options.get("recipe")], overwrite))
    loaded = None if rules is None else Rules.load(rules)
    classifier = _opened(model, precision)
    is_series = is_pandas(source) and cast(Any, source).ndim == 1
    table = one_table(checked_texts(cast(Any, source)) if is_series else source, config.data, "test")
    answer = partial(classifier.predict, explain=explain, mask=mask, rules=loaded)
    names = column_names(classifier, explain, mask, loaded)
    labels, actions = Counter(dict.fromkeys(classifier.space.names, 0)), Counter[str]()

    def batches() -> Iterator[pa.Table]:
        for rows, predictions in _in_chunks(table, answer, 1024 if classifier.kind == "plm" else 8192):
            for each in predictions:
                labels.update([each.label] if isinstance(each.label, str) else each.label)
            actions.update(each.action for each in predictions if each.action)
            yield add_columns(rows, answer_columns(predictions, names, classifier.space))

    if out is None:
        return _as_frame(pa.concat_tables(batches()), names, source)
    if rank() == 0:
        write_table(out, batches(), config.data)
    else:
        deque(batches(), maxlen=0)
    return {"rows": len(table), "labels": dict(labels), "actions": dict(actions)}


def _check_out(out: str | Path, source: Source, other_inputs: list[object], overwrite: bool) -> None:
    if str(out) != "-" and not Path(out).is_dir():
        refuse_inputs([Path(out)], other_inputs)
    check_output(out, [source], overwrite)


def _opened(model: str | Path | Classifier, precision: Precision) -> Classifier:
    if not isinstance(model, Classifier):
        return Classifier.load(model, precision)
    if precision not in ("auto", model.precision):
        raise KohateError(f"The model is loaded with the precision {model.precision}. Load it with another.")
    return model


def _in_chunks(
    table: Table, answer: Callable[[list[str]], list[Prediction]], rows_per_rank: int
) -> Iterator[tuple[pa.Table, list[Prediction]]]:
    """Chunks of rows with their answers. A table with no rows gives one empty chunk, for its columns."""
    with progress_bar(label="predict", unit="row", total=len(table)) as bar:
        for start, stop in spans(len(table), rows_per_rank * world_size()) or [(0, 0)]:
            texts = table.texts[start:stop]
            shares = [texts[a:b] for a, b in spans(len(texts), -(-len(texts) // world_size()) or 1)]
            yield table.arrow.slice(start, stop - start), list(chain(*map_across_ranks(answer, shares)))
            bar.update(stop - start)


def _as_frame(rows: pa.Table, names: list[str], source: Any) -> Any:
    import pandas

    if is_pandas(source) and source.ndim == 2:
        # The caller's own columns, since Arrow would not give every pandas type back.
        frame = source.reset_index(drop=True)
        for name in frame.columns.intersection(names):
            free = next(each for count in range(1, 999) if (each := "input_" * count + name) not in frame)
            frame = frame.rename(columns={name: free})
    else:
        frame = rows.drop_columns(names).to_pandas()
    answers = pandas.DataFrame(rows.select(names).to_pylist(), columns=names)
    joined = pandas.concat([frame, answers], axis=1)
    return joined.set_axis(source.index) if is_pandas(source) else joined
