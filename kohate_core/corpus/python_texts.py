"""Texts that a Python caller hands over, held to the same limits as a file's."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from kohate_core.corpus.limits import TEXT_CHARACTERS
from kohate_core.errors import KohateError

if TYPE_CHECKING:
    import datasets
    import pandas

    from kohate_core.corpus.store import Table

type Source = str | os.PathLike[str] | Iterable[str] | "Table" | "datasets.Dataset" | "pandas.DataFrame"


def is_pandas(value: object) -> bool:
    """Whether this is a Series or a DataFrame. Whoever holds one has imported pandas already."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def checked_texts(texts: str | Iterable[str]) -> list[str]:
    """One string, any iterable of strings, a Series, or a DataFrame with a column of comments."""
    if is_pandas(texts):
        return _column_of_texts(texts)
    # Iterating over a dict would give its keys, and each would get an answer.
    if isinstance(texts, Mapping) or not isinstance(texts, Iterable):
        raise KohateError(
            f"Cannot read texts from a {type(texts).__name__}. Pass a list, a Series or a DataFrame."
        )
    rows = [texts] if isinstance(texts, str) else list(texts)
    for number, text in enumerate(rows):
        if not isinstance(text, str):
            raise KohateError(f"Text {number} is {text!r:.60}, not a string. Pass '' for a missing text.")
        if len(text) > TEXT_CHARACTERS:
            raise KohateError(
                f"Text {number} has {len(text):,} characters. The limit is {TEXT_CHARACTERS:,}."
            )
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise KohateError(
                f"Text {number} has half of a surrogate pair at character {error.start}."
            ) from None
    return rows


def _column_of_texts(rows: Any) -> list[str]:
    """As in a file, a missing cell is an empty text, and a number is its digits."""
    from kohate_core.corpus.cells import cell_text

    if rows.ndim == 2:
        rows = rows.iloc[:, _text_position([str(name) for name in rows.columns])]
    cells = zip(rows, rows.isna(), strict=True)
    return checked_texts(["" if is_missing else cell_text(cell) for cell, is_missing in cells])


def _text_position(names: list[str]) -> int:
    from kohate_core.corpus.columns import find_text_column
    from kohate_core.corpus.settings import DataSettings

    try:
        return (
            0 if len(names) == 1 else names.index(find_text_column(names, DataSettings(), "the data frame"))
        )
    except KohateError:
        raise KohateError(
            f"Cannot tell which column of the data frame holds the comments: {', '.join(names)}. "
            "Pass that column alone, as in frame['NAME']."
        ) from None
