"""Public data sets, the benchmark tasks made of them, and a first look at any corpus."""

from kohate.sources.catalogue import DATA_SETS
from kohate.sources.download import fetch
from kohate.sources.inspection import format_inspection, inspect_table
from kohate.sources.tasks import TASKS, Task, load_task, open_source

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
