"""What commands print."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augment.edits import View


SHOWN_CANDIDATES = 8


def say(message: str, aside: bool = False) -> None:
    """Print once, however many ranks run. An aside goes to standard error, clear of piped rows."""
    if os.environ.get("RANK", "0") == "0":
        print(message, file=sys.stderr if aside else sys.stdout)


def say_metrics(metrics: dict[str, Any], out: Path) -> None:
    """Exit with 1 if a gate failed."""
    scores = {metrics["name"]: metrics, **metrics["others"]}
    listed = ", ".join(f"{name} {figures['macro_f1']:.3f}" for name, figures in scores.items())
    say(f"Macro-F1 on {metrics['n']:,} {metrics['run']['split']} rows: {listed}.")
    if metrics["seen_in_training"]:
        say(f"{metrics['seen_in_training']:,} of these rows were training rows, so the score is too high.")
    say(f"The report is {out / 'report.html'}.")
    for failure in metrics["gates_failed"]:
        say(f"Failed: {failure}", aside=True)
    if metrics["gates_failed"]:
        raise SystemExit(1)


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def show_views(source: str, views: "list[View]") -> None:
    from rich.console import Console
    from rich.text import Text

    from augment.edits import segments

    console = Console(highlight=False, soft_wrap=True)
    for number, view in enumerate(views):
        line = Text(f"view {number}: ")
        for old, new in segments(source, view.edits):
            line += (
                Text(old) if new is None else Text.assemble("[", (old, "red"), "→", (new, "bold green"), "]")
            )
        console.print(line)
        for old, candidates in view.candidates:
            offers = (
                Text(
                    f"{text} {probability:.2f}" + (f" ({reason})" if reason else ""),
                    "dim" if reason else "green",
                )
                for text, probability, reason in candidates[:SHOWN_CANDIDATES]
            )
            console.print(Text(f"    {old}: ") + Text(", ").join(offers))
