import json

import pyarrow as pa

from kohate.data.inspection import format_inspection, inspect_table
from kohate_core.corpus import DataSettings, read_table

DEFAULT = DataSettings()


def test_a_labelled_table():
    rows = {
        "text": ["또 왔네", "또왔네", "좋다", "좋다", ""],
        "label": ["bad", "clean", "clean", "clean", ""],
    }
    facts = inspect_table(read_table(pa.table(rows), DEFAULT), DEFAULT, lambda texts: len(texts) / 100)
    assert json.loads(json.dumps(facts)) == facts
    assert (facts["rows"], facts["blank"], facts["duplicates"]) == (5, 1, 2)
    assert facts["lengths"] == {"min": 0, "median": 2, "p95": 4, "max": 4}
    assert facts["labels"]["classes"] == {"bad": 1, "clean": 3}
    assert (facts["labels"]["unlabeled"], facts["labels"]["conflicts"]) == (1, 1)
    report = format_inspection(facts)
    assert "'또 왔네': bad ×1 / clean ×1" in report
    assert "5.00%" in report


def test_a_table_with_no_labels_and_no_rows():
    report = format_inspection(inspect_table(read_table([], DEFAULT), DEFAULT, None))
    assert "--label-column" in report
    assert "Unknown tokens" not in report
