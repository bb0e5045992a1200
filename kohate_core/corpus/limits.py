"""Sizes past which input is refused. Each lies well above what real comment files hold."""

TEXT_CHARACTERS = 100_000
LINE_CHARACTERS = 2_000_000
COLUMNS = 2_000
# Training holds a weight for each n-gram and class, many times over, so memory grows with the classes.
CLASSES = 50
JSON_CHARACTERS = 50_000_000
WORKBOOK_BYTES = 500_000_000
WORKBOOK_CELLS = 20_000_000
ROWS_ABOVE_HEADER = 20

# Excel's own limits, which bind what can be written.
SHEET_ROWS = 1_048_576
SHEET_CELL_CHARACTERS = 32_767
