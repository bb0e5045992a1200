"""A model's predictions for every row of a table, as new columns, a chunk at a time."""

from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from classifier.categories import CATEGORIES, TARGETS
from classifier.model import Classifier
from classifier.prediction import Prediction
from classifier.rules import Rules
from kohate.parallel import Job, map_chunks
from kohate_core.batching import spans
from kohate_core.corpus import DataSettings, Table, add_columns, write_table
from kohate_core.corpus.python_texts import is_pandas
from kohate_core.corpus.writing import output_format
from kohate_core.labels import LabelSpace
from kohate_core.runtime.progress import progress_bar
from kohate_core.runtime.ranks import gather, rank, world_size

type Columns = dict[str, pa.Array]

CHUNK_ROWS = 1024


def scored_frame(model: Classifier, table: Table, names: list[str], rules: Rules | None, source: Any) -> Any:
    """A DataFrame with the columns `names` added. It keeps the index and types of a pandas `source`."""
    with closing(_in_chunks(partial(_answers, names=names, rules=rules), model, table)) as chunks:
        return _as_frame(pa.concat_tables(add_columns(*chunk) for chunk in chunks), names, source)


def write_scored(
    model: Classifier, table: Table, names: list[str], rules: Rules | None, out: Path, settings: DataSettings
) -> dict[str, Any]:
    """Write the table with the columns `names` added. Returns the counts of rows, labels and actions."""
    is_flat = output_format(out, settings) not in ("jsonl", "parquet")
    labels, actions = Counter(dict.fromkeys(model.space.names, 0)), Counter[str]()

    def batches() -> Iterator[pa.Table]:
        for rows, answers in chunks:
            chosen = answers["prediction"]
            labels.update((pc.list_flatten(chosen) if model.space.multi_label else chosen).to_pylist())
            actions.update(answers["action"].to_pylist() if "action" in answers else ())
            flattened = _sortable(answers) if is_flat and "categories" in answers else {}
            yield add_columns(rows, answers | flattened)

    with closing(_in_chunks(partial(_answers, names=names, rules=rules), model, table)) as chunks:
        if rank() == 0:
            write_table(out, batches(), settings)
        else:
            deque(batches(), maxlen=0)
    return {"rows": len(table), "labels": dict(labels), "actions": dict(actions)}


def _answers(model: Classifier, texts: list[str], names: list[str], rules: Rules | None) -> Columns:
    predictions = model.predict(texts, explain="spans" in names, mask="masked" in names, rules=rules)
    return answer_columns(predictions, names, model.space)


def answer_columns(
    predictions: Sequence[Prediction], names: list[str], space: LabelSpace
) -> dict[str, pa.Array]:
    """The answers of `Classifier.predict` as the columns `names`, whose types never depend on the rows."""
    place = [("start", pa.int64()), ("end", pa.int64())]
    types = {
        "prediction": pa.list_(pa.string()) if space.multi_label else pa.string(),
        "scores": pa.struct([(name, pa.float64()) for name in space.names]),
        "action": pa.string(),
        "categories": pa.struct([(name, pa.float64()) for name in CATEGORIES]),
        "targets": pa.struct([(name, pa.float64()) for name in TARGETS]),
        "spans": pa.list_(pa.struct([*place, ("score", pa.float64())])),
        "masked": pa.string(),
        "rules": pa.list_(pa.struct([("phrase", pa.string()), ("action", pa.string()), *place])),
    }
    rows = [prediction.as_row() for prediction in predictions]
    return {name: pa.array([row[name] for row in rows], types[name]) for name in names}


def _sortable(answers: Columns) -> Columns:
    """A column of numbers for each key, such as `categories.threat`. A spreadsheet cannot sort by JSON."""
    nested = pa.table({name: answers[name] for name in ("scores", "categories", "targets")}).flatten()
    return dict(zip(nested.column_names, nested.columns, strict=True))


def _in_chunks(job: Job[Columns], model: Classifier, table: Table) -> Generator[tuple[pa.Table, Columns]]:
    """Chunks of rows with their answers. A table with no rows gives one empty chunk, for its columns."""
    if not len(table):
        yield table.arrow, job(model, [])
    scored = _across_ranks if world_size() > 1 else map_chunks
    with (
        progress_bar(label="predict", unit="row", total=len(table)) as bar,
        closing(scored(job, model, table.texts, CHUNK_ROWS)) as chunks,
    ):
        start = 0
        for answers in chunks:
            rows = table.arrow.slice(start, len(answers["prediction"]))
            yield rows, answers
            start += len(rows)
            bar.update(len(rows))


def _across_ranks(
    job: Job[Columns], model: Classifier, texts: Sequence[str], size: int
) -> Generator[Columns]:
    for start, stop in spans(len(texts), size * world_size()):
        share = -(-(stop - start) // world_size())
        first = start + rank() * share
        yield from gather(job(model, list(texts[first : min(first + share, stop)])))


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
