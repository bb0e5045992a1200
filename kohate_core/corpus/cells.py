"""Cells of any type as text: what flat formats hold, and what digests are taken of."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from pydantic_core import to_json

_RISKY = re.compile(r"('*)([=+\-@\t\r].*)", re.DOTALL)
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def json_bytes(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=str)


def cell_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        # Spreadsheets and data frames hold the 1 that someone typed as 1.0.
        return str(int(value))
    if isinstance(value, bool | list | tuple | dict | bytes):
        return json_bytes(value).decode()
    return "" if value != value else str(value)


def column_text(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A string column with no nulls."""
    kind = column.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_integer(kind):
        return pc.fill_null(column.cast(pa.string()), "")
    return pa.array(map(cell_text, column.to_pylist()), pa.string())


def column_digest(column: pa.ChunkedArray) -> str:
    """A hash of the cells as text, whatever their type and however they are chunked."""
    content, lengths = xxhash.xxh3_128(), xxhash.xxh3_128()
    for chunk in column.chunks:
        cells = column_text(chunk).cast(pa.binary()).to_pylist()
        content.update(b"".join(cells))
        lengths.update(np.fromiter(map(len, cells), "<i8").tobytes())
    return xxhash.xxh3_128_hexdigest(content.digest() + lengths.digest())


def escape_formula(cell: str) -> str:
    """Add the apostrophe that stops a spreadsheet from running a CSV cell as a formula.

    A text that already starts with apostrophes gets one more, so that reading can always take one off.
    The exception is a quotation or a face such as `'-'`, which other programs' files hold too. It passes
    both ways as it is, and `-'`, whose guarded form would look the same, gets two apostrophes.
    """
    if not (match := _RISKY.match(cell)) or _NEGATIVE_NUMBER.fullmatch(cell):
        return cell
    marks, body = match.groups()
    if "'" in body and len(marks) < 2:
        return cell if marks else f"''{body}"
    return f"'{cell}"


def unescape_formula(cell: str) -> str:
    if not cell.startswith("'") or not (match := _RISKY.match(cell)):
        return cell
    marks, body = match.groups()
    if "'" in body and len(marks) <= 2:
        return cell if len(marks) == 1 else body
    return cell[1:]
