"""JSON and JSON Lines. A first pass settles each column's type, because any row may bring a new key."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from kohate_core.corpus import limits
from kohate_core.corpus.cells import cell_text
from kohate_core.corpus.files import InputFile, is_unicode
from kohate_core.corpus.store import batched
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log

Records = Callable[[], Iterable[dict[str, Any]]]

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
                number, f"{line[:60]!r} is not JSON ({cause}). Write one object a line, or name a list .json."
            ) from None
        if not isinstance(record, dict):
            raise file.fault(number, f'{line[:60]!r} is not an object. Write each line as {{"text": "..."}}.')
        if "\\ud" in line.lower() and not is_unicode(json.dumps(record, ensure_ascii=False)):
            raise file.fault(number, "a \\ud... escape is half of an emoji that was cut in two. Delete it.")
        yield record


def _column_types(records: Records, source: str) -> dict[str, pa.DataType | None]:
    """None for a column whose values have no common type."""
    types: dict[str, pa.DataType | None] = {}
    for batch in batched(records()):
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
                log.warning(f"{source}: the values of '{key}' have no common type, and are read as text.")
    return types


def _column(values: list[Any], kind: pa.DataType | None) -> pa.Array:
    if kind is None:
        return pa.array([None if value is None else cell_text(value) for value in values], pa.string())
    return pa.array(values, kind)


def _with_nested(record: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """A dotted name, such as `message.body`, adds a nested field as a column of that name."""
    for name in names:
        value: Any = record
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None and name not in record:
            record = record | {name: value}
    return record


def _batches(stored: Records, file: InputFile) -> Iterator[pa.Table]:
    dotted = [name for name in (file.settings.text_column or "", *file.settings.label_column) if "." in name]

    def records() -> Iterator[dict[str, Any]]:
        return (_with_nested(record, dotted) for record in stored())

    types = _column_types(records, file.name)
    if types:
        yield pa.table({key: _column([], kind) for key, kind in types.items()})
        for batch in batched(records()):
            yield pa.table(
                {key: _column([row.get(key) for row in batch], kind) for key, kind in types.items()}
            )


def jsonl_batches(file: InputFile) -> Iterator[pa.Table]:
    return _batches(partial(_records, file), file)


def json_batches(file: InputFile) -> Iterator[pa.Table]:
    """A list of objects or of texts, bare or as the one list in an object, or else JSON Lines."""
    with file.text() as stream:
        text = stream.read(limits.JSON_CHARACTERS + 1).removeprefix("\ufeff")
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, len(text) - len(text.lstrip()))
    except (ValueError, RecursionError) as error:
        if len(text) >= limits.JSON_CHARACTERS:
            raise KohateError(
                f"{file.name} is over the limit of {limits.JSON_CHARACTERS:,} characters. Save it as .jsonl."
            ) from None
        raise KohateError(f"{file.name} is not JSON, or is damaged ({error}). Export it again.") from None
    if text[end:].strip():
        return jsonl_batches(file)
    if isinstance(value, dict):
        lists = [
            item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)
        ]
        value = lists[0] if len(lists) == 1 else [value]
    if not isinstance(value, list) or not all(isinstance(item, dict | str) for item in value):
        raise KohateError(f'{file.name} is not a list of comments. Write it as [{{"text": "..."}}, ...].')
    records = [item if isinstance(item, dict) else {"text": item} for item in value]
    return _batches(lambda: records, file)
