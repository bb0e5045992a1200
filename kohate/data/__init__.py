"""Public data sets, the benchmark tasks made of them, and a first look at any corpus."""

from kohate.data.catalogue import DATA_SETS
from kohate.data.download import fetch
from kohate.data.inspection import format_inspection, inspect_table
from kohate.data.tasks import TASKS, Task, load_task, open_source

__all__ = [
    "DATA_SETS",
    "TASKS",
    "Task",
    "fetch",
    "format_inspection",
    "inspect_table",
    "load_task",
    "open_source",
]
