"""A study's results as HTML, Markdown, CSV and LaTeX."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from kohate.report.formats import points
from kohate.report.pages import render_page
from kohate.studies.spec import Spec
from kohate.studies.summary import Run
from kohate_core.corpus import DataSettings, write_table
from kohate_core.storage.atomic import write_text

Grid = list[list[str]]
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
    **{"±": r"$\pm$", "−": "$-$", "–": "--", "\n": " "},
}


def _score(entry: dict[str, Any]) -> str:
    if not entry["seeds"]:
        return "failed"
    spread = "" if entry["deviation"] is None else f" ± {entry['deviation']:.3f}"
    return f"{entry['mean']:.3f}{spread}" + (f" ({entry['failed']} failed)" if entry["failed"] else "")


def _difference(entry: dict[str, Any]) -> str:
    if entry["difference"] is None:
        return "–"
    return f"{points(entry['difference'])} ({points(entry['low'])}, {points(entry['high'])})"


def grids(spec: Spec, entries: list[dict[str, Any]]) -> dict[str, Grid]:
    """Each table by its caption, with its heading as the first row."""
    columns = dict.fromkeys((entry["task"], entry["labels_per_class"]) for entry in entries)
    heading = ["Method", *(f"{task}, {'all labels' if n == 'all' else f'{n}/class'}" for task, n in columns)]

    def grid(cell: Any, methods: list[str]) -> Grid:
        return [
            heading,
            *([method, *(cell(e) for e in entries if e["method"] == method)] for method in methods),
        ]

    seeds = ", ".join(map(str, spec.seeds))
    tables = {
        f"Test macro-F1: mean ± standard deviation over the seeds {seeds}": grid(_score, list(spec.methods))
    }
    if others := [method for method in spec.methods if method != spec.against]:
        caption = (
            f"Points gained on {spec.against}, with a 95% paired bootstrap interval over seeds and test rows"
        )
        tables[caption] = grid(_difference, others)
    return tables


def _markdown(tables: dict[str, Grid], failures: list[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))

    blocks = []
    for caption, (heading, *rows) in tables.items():
        lines = [f"| {' | '.join(map(escaped, row))} |" for row in (heading, *rows)]
        blocks += [escaped(caption), "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])]
    return "\n\n".join([*blocks, *(f"Failed: {escaped(failure)}" for failure in failures)]) + "\n"


def _latex(tables: dict[str, Grid]) -> str:
    escapes, lines = str.maketrans(_LATEX), [r"% Needs \usepackage{booktabs}."]
    for caption, grid in tables.items():
        heading, *rows = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in grid)
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{caption.translate(escapes)}}}"]
        lines += [
            rf"\begin{{tabular}}{{l{'c' * (len(grid[0]) - 1)}}}",
            r"\toprule",
            heading,
            r"\midrule",
            *rows,
        ]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def write_tables(
    out: Path, spec: Spec, runs: list[Run], entries: list[dict[str, Any]], versions: dict[str, str]
) -> None:
    tables = grids(spec, entries)
    failures = [
        f"{run.cell.method} on {run.cell.task}, {run.cell.budget} per class, "
        f"seed {run.cell.seed}: {run.record['error']}"
        for run in runs
        if "error" in run.record
    ]
    plots: dict[str, dict[str, list[tuple[int, float]]]] = {}
    labels = {
        (run.cell.task, run.cell.budget): run.record["labels"] for run in runs if "error" not in run.record
    }
    for entry in entries:
        if entry["seeds"]:
            line = plots.setdefault(entry["task"], {}).setdefault(entry["method"], [])
            line[:] = sorted([*line, (labels[entry["task"], entry["labels_per_class"]], entry["mean"])])
    write_text(out / "results.md", _markdown(tables, failures))
    write_text(out / "results.tex", _latex(tables))
    write_table(
        out / "results.csv",
        [pa.Table.from_pylist([e | {"labels_per_class": str(e["labels_per_class"])} for e in entries])],
        DataSettings(),
    )
    page = render_page(
        "study.html", title=spec.title, tables=tables, plots=plots, failures=failures, versions=versions
    )
    write_text(out / "results.html", page)
