"""Inputs whose cells have types: Parquet, Hugging Face data sets, data frames and lists."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from kohate_core.corpus.cells import cell_text
from kohate_core.corpus.files import InputFile, is_unicode
from kohate_core.corpus.store import BATCH_ROWS, batched
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log


def parquet_batches(file: InputFile) -> Iterator[pa.Table]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(file.path) as parquet:
        batches = map(_validated, parquet.iter_batches(BATCH_ROWS))
        yield from _with_class_names(batches, parquet.schema_arrow)


def _validated(batch: pa.RecordBatch) -> pa.Table:
    """Arrow trusts a file's strings to be UTF-8, so damage would otherwise surface in some later stage."""
    batch.validate(full=True)
    return pa.Table.from_batches([batch])


def load_dataset(address: str) -> Any:
    """`NAME` or `NAME:split` on the Hugging Face Hub."""
    import datasets

    name, _, split = address.partition(":")
    try:
        return datasets.load_dataset(name, split=split or "train")
    except Exception as error:  # The Hub's clients share no base class of errors.
        raise KohateError(
            f"Cannot load the data set '{name}': {error} Check hf://NAME:split, or pass a downloaded file."
        ) from None


def load_saved_dataset(folder: Path) -> Any:
    if not any((folder / marker).is_file() for marker in ("state.json", "dataset_dict.json")):
        raise KohateError(f"{folder} is a folder, and not a saved Hugging Face data set. Name a file in it.")
    import datasets

    return datasets.load_from_disk(str(folder))


def dataset_batches(dataset: Any, name: str) -> Iterator[pa.Table]:
    if isinstance(dataset, dict):
        if len(dataset) != 1:
            raise KohateError(f"{name} has the splits {', '.join(dataset)}. Pass one of them.")
        (dataset,) = dataset.values()
    return _with_class_names(dataset.with_format("arrow").iter(BATCH_ROWS), dataset.features.arrow_schema)


def _with_class_names(batches: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    """`datasets` stores a class as a number, and the names in the schema."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    classes = {}
    for column, feature in described.get("info", {}).get("features", {}).items():
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(item, dict) and item.get("_type") == "ClassLabel" and column in schema.names:
            classes[column] = dict(enumerate(item["names"]))

    def named(batch: pa.Table) -> pa.Table:
        for column, names in classes.items():
            kind = pa.list_(pa.string()) if pa.types.is_nested(batch[column].type) else pa.string()
            cells = [
                list(map(names.get, cell)) if isinstance(cell, list) else names.get(cell)
                for cell in batch[column].to_pylist()
            ]
            batch = batch.set_column(batch.column_names.index(column), column, pa.array(cells, kind))
        return batch

    yield named(schema.empty_table())
    yield from map(named, batches)


def frame_batches(frame: Any) -> Iterator[pa.Table]:
    columns = []
    for name, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except pa.ArrowInvalid, pa.ArrowTypeError, OverflowError:
            log.warning(f"The values of the column '{name}' have no common type, and are read as text.")
            cells = zip(series, series.isna(), strict=True)
            columns.append(pa.array([None if missing else cell_text(cell) for cell, missing in cells]))
    yield pa.table(columns, names=list(map(str, frame.columns)))


def list_batches(texts: Iterable[Any]) -> Iterator[pa.Table]:
    yield pa.table({"text": pa.array([], pa.string())})
    for batch in batched(enumerate(texts)):
        for index, text in batch:
            if not isinstance(text, str) or not is_unicode(text):
                raise KohateError(f"Item {index} of the texts is {text!r:.60}. Pass valid strings only.")
        yield pa.table({"text": pa.array([text for _, text in batch], pa.string())})
