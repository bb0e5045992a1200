"""What commands print."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augment.edits import View
    from classifier.prediction import Prediction


SHOWN_CANDIDATES = 8


def say(message: str, aside: bool = False) -> None:
    """Print once, however many ranks run. An aside goes to standard error, clear of piped rows."""
    if os.environ.get("RANK", "0") == "0":
        print(message, file=sys.stderr if aside else sys.stdout)


def say_metrics(metrics: dict[str, Any], out: Path) -> None:
    """Sum up an evaluation whose report is in `out`. Exit with 1 if a gate failed."""
    for line in _scores(metrics) if metrics.get("labelled", True) else _traffic(metrics):
        say(line)
    say(f"The report is {out / 'report.html'}.")
    for failure in metrics["gates_failed"]:
        say(f"Failed: {failure}", aside=True)
    if metrics["gates_failed"]:
        raise SystemExit(1)


def _scores(metrics: dict[str, Any]) -> Iterator[str]:
    scores = {metrics["name"]: metrics, **metrics["others"]}
    listed = ", ".join(f"{name} {figures['macro_f1']:.3f}" for name, figures in scores.items())
    yield f"Macro-F1 on {metrics['n']:,} {metrics['run']['split']} rows: {listed}."
    if measured := metrics["decisions"]["measured"]:
        load = (measured["review_per_10k"] + measured["block_per_10k"]) / 10_000
        yield (
            f"It flags {measured['held_recall']:.0%} of the abuse, and {load:.1%} of all comments "
            f"if {measured['abuse_rate']:.1%} are abusive."
        )
    yield from metrics["comparison"]
    if metrics["seen_in_training"]:
        yield (
            f"{metrics['seen_in_training']:,} of these rows were training rows of the model, or of one that "
            "it started from, so the score is too high."
        )


def _traffic(metrics: dict[str, Any]) -> Iterator[str]:
    rows = metrics["rows_in_file"]
    sample = f", going by a random sample of {metrics['n']:,}" if metrics["n"] < rows else ""
    yield f"It flags {metrics['flagged']['rate']:.1%} of {rows:,} comments{sample}."
    if words := [entry["word"] for entry in metrics["trends"]["words"]]:
        yield f"Newly frequent among them: {', '.join(words)}."
    for name, other in metrics["others"].items():
        if other["agreed"]["n"]:
            yield f"At the same load, {name} flags {other['agreed']['rate']:.0%} of the same comments."


def say_policy(policy: dict[str, Any]) -> None:
    say("\n".join([*_thresholds(policy), *policy["notes"]]))


def _thresholds(policy: dict[str, Any]) -> Iterator[str]:
    for action in ("review", "block"):
        threshold = policy[f"{action}_threshold"]
        start = "nothing" if threshold is None else f"from an abuse score of {threshold:.3f}"
        yield f"{action.title()}: {start}."
    load, expected, rate = policy["load"], policy["expected"], policy["abuse_rate"]
    if load:
        yield (
            f"Load: {load['review']:.1%} of {load['rows']:,} raw comments go to review, and "
            f"{load['block']:.1%} are blocked."
        )
    elif expected:
        yield (
            f"Load: {expected['review_per_10k'] / 10_000:.1%} of comments go to review, and "
            f"{expected['block_per_10k'] / 10_000:.1%} are blocked, if {expected['abuse_rate']:.1%} are "
            "abusive. Give raw comments with --unlabeled FILE to count it on your site."
        )
    if rate is not None and policy["settings"]["abuse_rate"] is None:
        yield f"About {rate:.0%} of the traffic is estimated to be abusive."
    if expected and expected["held_precision"] is not None:
        yield (
            f"By the labelled rows, {expected['held_recall']:.0%} of abuse is held, and "
            f"{expected['held_precision']:.0%} of what is held is abuse."
        )


def say_words(words: list[tuple[str, float]]) -> None:
    say("\n".join(f"{word}\t{cosine:.3f}" for word, cosine in words))


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def show_prediction(comment: str, answer: Prediction, categories: bool) -> None:
    from rich.console import Console
    from rich.text import Text

    from classifier.spans import pieces

    parts = pieces(comment, answer.spans or ())
    line = Text.assemble(*((f"[{piece}]", "bold red") if is_span else piece for piece, is_span in parts))
    Console(highlight=False, soft_wrap=True).print(line)
    labels = answer.label if isinstance(answer.label, str) else ", ".join(answer.label) or "no label"
    say(f"prediction: {labels}")
    row = answer.as_row(categories)
    for title in filter(row.__contains__, ("scores", "categories", "targets")):
        say(f"{title}: {', '.join(f'{name} {score:.3f}' for name, score in row[title].items())}")
    if answer.action:
        say(f"action: {answer.action}")
    for phrase, action in dict.fromkeys((match.phrase, match.action) for match in answer.rules or ()):
        say(f"rule: {action} {phrase}")
    if answer.masked is not None:
        say(f"masked: {answer.masked}")


def show_views(source: str, views: list[View]) -> None:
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
