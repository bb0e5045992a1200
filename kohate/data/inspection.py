"""A first look at a corpus: what is in it, and what training would drop."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kohate_core.corpus import DataSettings, Table, has_labels, read_labels
from kohate_core.corpus.cleaning import BLANK, fingerprint, group_duplicates
from kohate_core.labels import Labelled

CONFLICT_EXAMPLES = 5
TOKENIZED_ROWS = 20_000


def inspect_table(
    table: Table, settings: DataSettings, unknown_rate: Callable[[Sequence[str]], float] | None = None
) -> dict[str, Any]:
    """Plain values, ready for JSON. `unknown_rate` sees an even sample of a large table."""
    copies = Counter(map(fingerprint, table.texts))
    blank = copies.pop(BLANK, 0)
    labelled = bool(settings.label_column) or has_labels(table, settings)
    stride = -(-len(table) // TOKENIZED_ROWS)
    return {
        "name": table.name,
        "rows": len(table),
        "skipped_rows": table.skipped_rows,
        "columns": table.columns,
        "text_column": table.text_column,
        "blank": blank,
        "duplicates": copies.total() - len(copies),
        "lengths": _lengths(table.texts.lengths()) if len(table) else None,
        "labels": _labels(read_labels(table, settings), len(table)) if labelled else None,
        "unknown_rate": float(unknown_rate(table.texts[::stride])) if unknown_rate and len(table) else None,
    }


def _lengths(lengths: np.ndarray) -> dict[str, int]:
    values = np.percentile(lengths, [0, 50, 95, 100], method="nearest")
    return dict(zip(("min", "median", "p95", "max"), map(int, values), strict=True))


def _labels(labelled: Labelled, rows: int) -> dict[str, Any]:
    space, targets = labelled.space, labelled.targets
    conflicts = [
        indices
        for key, indices in group_duplicates(labelled.texts).items()
        if key != BLANK and len(indices) > 1 and (targets[indices] != targets[indices[0]]).any()
    ]

    def example(indices: list[int]) -> dict[str, Any]:
        names = (",".join(np.array(space.names)[targets[index]]) for index in indices)
        return {"text": labelled.texts[indices[0]], "labels": dict(Counter(names))}

    return {
        "classes": dict(zip(space.names, targets.sum(axis=0).tolist(), strict=True)),
        "multi_label": space.multi_label,
        "clean": space.clean,
        "labelled": len(labelled),
        "unlabeled": rows - len(labelled),
        "conflicts": len(conflicts),
        "conflict_examples": [example(indices) for indices in conflicts[:CONFLICT_EXAMPLES]],
    }


def format_inspection(facts: dict[str, Any]) -> str:
    skipped = f" ({facts['skipped_rows']:,} more held no data)" if facts["skipped_rows"] else ""
    entries = [
        ("Rows", f"{facts['rows']:,}{skipped}"),
        ("Columns", ", ".join(facts["columns"])),
        ("Text column", facts["text_column"]),
        ("Blank texts", f"{facts['blank']:,}"),
        ("Duplicates", f"{facts['duplicates']:,}"),
    ]
    if facts["lengths"]:
        entries.append(("Characters", ", ".join(f"{key} {size:,}" for key, size in facts["lengths"].items())))
    if facts["unknown_rate"] is not None:
        entries.append(("Unknown tokens", f"{facts['unknown_rate']:.2%}"))
    if facts["labels"]:
        entries += _label_entries(facts["labels"])
    else:
        entries.append(("Labels", "none found (name a column with --label-column)"))
    return "\n".join([facts["name"], *(f"  {title:<20}{value}" for title, value in entries)])


def _label_entries(labels: dict[str, Any]) -> list[tuple[str, str]]:
    kind = ", multi-label" if labels["multi_label"] else ""
    entries = [
        ("Labelled rows", f"{labels['labelled']:,}"),
        ("Unlabeled rows", f"{labels['unlabeled']:,}"),
        ("Classes", f"{len(labels['classes'])}{kind}"),
    ]
    for name, rows in labels["classes"].items():
        entries.append(("", f"{rows:>9,} {rows / labels['labelled']:>6.1%}  {name}"))
    entries.append(("Clean label", labels["clean"] or "unknown (name it with --set data.clean_label=NAME)"))
    entries.append(("Conflicting labels", f"{labels['conflicts']:,} text(s)"))
    for example in labels["conflict_examples"]:
        votes = " / ".join(f"{name or '(no label)'} ×{rows}" for name, rows in example["labels"].items())
        entries.append(("", f"{example['text'][:60]!r}: {votes}"))
    return entries
