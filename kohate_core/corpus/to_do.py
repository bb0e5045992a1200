"""The column in which `suggest` says what each row needs. Training reads it too."""

from kohate_core.corpus.cells import column_text
from kohate_core.corpus.table import Table

TO_DO = "to_do"
LABEL_ONE, LABEL_ANY, LABEL_FLAGS = "label as one of: ", "label with any of: ", "label with 1 or 0 in: "
LABEL = (LABEL_ONE, LABEL_ANY, LABEL_FLAGS)
CHECK, DONE, EARLIER = "check: may be ", "done", " (suggested earlier)"


def suggested_rows(table: Table) -> frozenset[int]:
    cells = column_text(table.arrow[TO_DO]).to_pylist() if TO_DO in table.columns else []
    return frozenset(
        row for row, cell in enumerate(cells) if cell.startswith(LABEL) or cell.endswith(EARLIER)
    )
