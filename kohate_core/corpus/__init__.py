"""Corpus files: one reader, one writer, labels and deduplication."""

from typing import TYPE_CHECKING

from kohate_core.corpus.settings import DataSettings
from kohate_core.lazy import lazy_exports

if TYPE_CHECKING:
    from kohate_core.corpus.cleaning import clean_texts, deduplicate
    from kohate_core.corpus.labelling import has_labels, read_labels
    from kohate_core.corpus.python_texts import Source
    from kohate_core.corpus.reading import read_table
    from kohate_core.corpus.store import Table, Texts, add_columns
    from kohate_core.corpus.writing import write_table

__all__ = [
    "DataSettings",
    "Source",
    "Table",
    "Texts",
    "add_columns",
    "clean_texts",
    "deduplicate",
    "has_labels",
    "read_labels",
    "read_table",
    "write_table",
]

_HOMES = {
    "Source": ".python_texts",
    "Table": ".store",
    "Texts": ".store",
    "add_columns": ".store",
    "clean_texts": ".cleaning",
    "deduplicate": ".cleaning",
    "has_labels": ".labelling",
    "read_labels": ".labelling",
    "read_table": ".reading",
    "write_table": ".writing",
}
__getattr__ = lazy_exports(__name__, _HOMES)
