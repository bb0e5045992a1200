"""The column in which `suggest` says what each row needs. Training reads it too."""

from kohate_core.corpus.cells import column_text
from kohate_core.corpus.table import Table
from kohate_core.hangul import duplicate_key

TO_DO = "to_do"
LABEL_ONE, LABEL_ANY, LABEL_FLAGS = "label as one of: ", "label with any of: ", "label with 1 or 0 in: "
LABEL = (LABEL_ONE, LABEL_ANY, LABEL_FLAGS)
CHECK, DONE, EARLIER = "check: may be ", "done", " (suggested earlier)"


def to_do_column(table: Table) -> str | None:
    """Its name, which people may have respelt, as in `To Do`."""
    return next((name for name in table.columns if duplicate_key(name).replace("_", "") == "todo"), None)


def suggested_rows(table: Table) -> frozenset[int]:
    cells = column_text(table.arrow[name]).to_pylist() if (name := to_do_column(table)) else []
    return frozenset(
        row for row, cell in enumerate(cells) if cell.startswith(LABEL) or cell.endswith(EARLIER)
    )
