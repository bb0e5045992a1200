"""Wall time and peak memory of every command, on one comment, on a thousand, and on a large input.

    python scripts/benchmarks/commands.py [--plm MODEL] [--only predict,augment]

The last column is the command's Python function on the thousand, in a process that has done its imports.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import kohate
from kohate.data.tasks import load_task
from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings, write_table


class Work(NamedTuple):
    title: str
    command: str
    """`FILE` and `OUT` are filled in."""
    inputs: tuple[str | None, str | None, str | None]
    function: Callable[[str, str], Any]


def works(plm: str | None) -> list[Work]:
    raw, labelled = ("one.csv", "thousand.csv", "raw.csv"), (None, "thousand.csv", "badclean")
    small, scored = (*raw[:2], None), ("one.csv", "held.csv", "kmhas")
    models = {"starter": ("starter", raw), "linear": ("linear", raw), "TextCNN": ("textcnn", raw)}
    models |= {"PLM": (plm, small)} if plm else {}
    return [
        Work("data inspect", "data inspect FILE", raw, lambda file, out: kohate.inspect(file)),
        *(
            Work(
                f"predict, {name}",
                f"predict {shlex.quote(model)} FILE --out OUT.csv",
                inputs,
                lambda file, out, model=model: kohate.predict(model, file, f"{out}.csv"),
            )
            for name, (model, inputs) in models.items()
        ),
        Work(
            "augment",
            "augment FILE --views 1 --out OUT.csv",
            raw,
            lambda file, out: kohate.augment(file, f"{out}.csv", views=1),
        ),
        Work(
            "mlm, the starter",
            "mlm FILE --model starter --out OUT",
            (None, raw[1], None),
            lambda file, out: kohate.mlm(file, out, model="starter"),
        ),
        Work("embed, fastText", "embed FILE --out OUT", (None, raw[1], None), kohate.embed),
        *(
            Work(
                f"train, {kind}",
                f"train --train FILE --classifier {kind} --out OUT",
                inputs,
                lambda file, out, kind=kind: kohate.train(file, out, classifier=kind),
            )
            for kind, inputs in (("linear", labelled), ("teacher", labelled))
        ),
        Work(
            "evaluate", "evaluate textcnn FILE --out OUT", scored, lambda *io: kohate.evaluate("textcnn", *io)
        ),
        Work(
            "evaluate, no labels",
            "evaluate starter FILE --out OUT",
            (None, "news.csv", "raw.csv"),
            lambda *io: kohate.evaluate("starter", *io),
        ),
        Work(
            "predict, with spans",
            "predict starter FILE --explain --out OUT.csv",
            small,
            lambda file, out: kohate.predict("starter", file, f"{out}.csv", explain=True),
        ),
        Work(
            "calibrate",
            "calibrate textcnn FILE --out OUT",
            (None, "held.csv", "unsmile-binary"),
            lambda *io: kohate.calibrate("textcnn", *io),
        ),
        Work(
            "suggest",
            "suggest textcnn --train thousand.csv --unlabeled FILE --out OUT.xlsx",
            (None, "held.csv", "raw.csv"),
            lambda file, out: kohate.suggest("textcnn", "thousand.csv", f"{out}.xlsx", unlabeled=file),
        ),
        Work(
            "export",
            "export textcnn --check FILE --out OUT",
            (None, raw[1], None),
            lambda file, out: kohate.export("textcnn", out, check=file),
        ),
        Work("study, six linear runs", "study FILE --out OUT", (None, "study.toml", None), kohate.study),
    ]


def prepare() -> None:
    task = load_task("badclean")
    for name, table, rows in (
        ("one", task.test, 1),
        ("thousand", task.train, 1000),
        ("held", task.test, 1000),
        ("news", task.unlabeled[-1], 1000),
        ("raw", task.unlabeled[-1], 20_000),
    ):
        write_table(f"{name}.csv", [table.arrow.take(sample_rows(len(table), rows, 0))], DataSettings())
    Path("study.toml").write_text(
        'labels_per_class = [50, 200]\ntasks.own = { train = "thousand.csv", test = "held.csv" }\n'
        'methods.linear.train.classifier = "linear"\n'
    )
    for kind in ("linear", "textcnn"):
        kohate.train("thousand.csv", kind, classifier=kind, settings={"textcnn.fit.max_steps": 30})


def timed_command(arguments: list[str]) -> str:
    # Through `time`, since a child's own peak would start from this process's.
    command = ["/usr/bin/time", "-f", "%e %M", sys.executable, "-m", "kohate", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, kilobytes = map(float, done.stderr.splitlines()[-1].split())
    return f"{seconds:.1f} s, {kilobytes / 1e6:.1f} GB"


def seconds_of(function: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--plm", type=os.path.abspath, help="a trained PLM's folder")
    parser.add_argument("--only", default="", help="how the wanted rows start, with commas between")
    arguments, outs = parser.parse_args(), (f"out-{number}" for number in count())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        prepare()
        print(f"kohate --help: {timed_command(['--help'])}\n")
        print("| Command | One comment | A thousand | Large | Python, a thousand |\n" + "|---" * 5 + "|")
        for work in works(arguments.plm):
            if work.title.startswith(tuple(arguments.only.split(","))):
                lines = (
                    file and work.command.replace("FILE", file).replace("OUT", next(outs))
                    for file in work.inputs
                )
                cells = [timed_command(shlex.split(line)) if line else "" for line in lines]
                cells.append(f"{seconds_of(work.function, work.inputs[1], next(outs)):.2f} s")
                print(f"| {work.title} | {' | '.join(cells)} |", flush=True)
        texts = load_task("badclean").test.texts[:100]
        for model in filter(None, ("starter", "linear", "textcnn", arguments.plm)):
            classifier = kohate.Classifier.load(model)
            latency = statistics.median(seconds_of(classifier.predict, text) for text in texts)
            print(f"\nClassifier.predict on one comment, {model}: {1000 * latency:.1f} ms", end="")
        print()


if __name__ == "__main__":
    main()
