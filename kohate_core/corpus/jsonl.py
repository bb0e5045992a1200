"""JSON Lines. A first pass settles each column's type, because any row may bring a new key."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from kohate_core.corpus import limits
from kohate_core.corpus.cells import cell_text
from kohate_core.corpus.files import InputFile, is_unicode
from kohate_core.corpus.store import batched
from kohate_core.runtime.progress import log

_MISMATCH = (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError)


def _records(file: InputFile) -> Iterator[dict[str, Any]]:
    file.skipped_rows = 0
    for number, line in enumerate(file.lines(), 1):
        # Files joined with `cat` have byte-order marks inside.
        if not (line := line.lstrip("\ufeff").strip()):
            file.skipped_rows += 1
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large")
            raise file.fault(
                number, f"{line[:60]!r} is not JSON ({cause}). Write one object a line."
            ) from None
        if not isinstance(record, dict):
            raise file.fault(number, f'{line[:60]!r} is not an object. Write each line as {{"text": "..."}}.')
        if "\\ud" in line.lower() and not is_unicode(json.dumps(record, ensure_ascii=False)):
            raise file.fault(number, "a \\ud... escape is half of an emoji that was cut in two. Delete it.")
        yield record


def _column_types(file: InputFile) -> dict[str, pa.DataType | None]:
    """None for a column whose values have no common type."""
    types: dict[str, pa.DataType | None] = {}
    for batch in batched(_records(file)):
        for key in dict.fromkeys(key for record in batch for key in record):
            if len(types) > limits.COLUMNS:
                return types
            if (so_far := types.get(key, pa.null())) is None:
                continue
            try:
                found = pa.array([record.get(key) for record in batch]).type
                schemas = [pa.schema({key: kind}) for kind in (so_far, found)]
                types[key] = pa.unify_schemas(schemas, promote_options="permissive").types[0]
            except _MISMATCH:
                types[key] = None
                log.warning(f"{file.name}: the values of '{key}' have no common type, and are read as text.")
    return types


def _column(values: list[Any], kind: pa.DataType | None) -> pa.Array:
    if kind is None:
        return pa.array([None if value is None else cell_text(value) for value in values], pa.string())
    return pa.array(values, kind)


def jsonl_batches(file: InputFile) -> Iterator[pa.Table]:
    types = _column_types(file)
    if types:
        yield pa.table({key: _column([], kind) for key, kind in types.items()})
        for batch in batched(_records(file)):
            yield pa.table(
                {key: _column([row.get(key) for row in batch], kind) for key, kind in types.items()}
            )
