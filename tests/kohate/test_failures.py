"""Kills, Ctrl-C and a full disk. KOHATE_KILLS sets the kills per command; the docs' figure uses 20."""

import multiprocessing
import os
import random
import resource
import signal
import sys
import time

import pytest

from tests.kohate.test_study import write_spec
from tests.support import COMMENTS, LABELLED, QUICK, TEST, UNLABELED, set_flags, write_csv

KILLS = int(os.environ.get("KOHATE_KILLS", "2"))
# With a checkpoint after every step, many kills land in a save.
SETTINGS = QUICK | {"fit.save_seconds": 0}
PRELOADED = [
    "kohate.commands.run",
    "kohate.commands.study",
    "kohate.pipeline.network",
    "augment.mlm.train",
    "deepspeed",
]
PRELOADED += [
    "fasttext",
    "sklearn.linear_model",
    "transformers.models.electra.modeling_electra",
    "torch._dynamo",
]


def child(arguments, log, largest_file):
    from kohate.cli import main

    sys.stdout = sys.stderr = log.open("w", encoding="utf-8", buffering=1)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main(arguments)


@pytest.fixture
def start(tmp_path, tiny):
    """Start a command in a process forked after the imports, so that kills land in the work."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*PRELOADED, __name__])
    many = write_csv(
        tmp_path / "many.csv", [(f"{text} {n}",) for n in range(7) for text in COMMENTS], ("text",)
    )
    methods = {"linear": {"train.classifier": "linear"}, "textcnn": {"run.augment": False}}
    model = "--model", tiny("discriminator")
    commands = {
        "mlm": ["mlm", UNLABELED, *model, "--set", "mlm.fit.max_steps=20"],
        "train": ["train", "--train", LABELLED, "--unlabeled", UNLABELED, *model],
        "augment": [
            "augment",
            many,
            "--model",
            tiny("electra"),
            "--views",
            1,
            "--set",
            "augment.min_probability=0",
        ],
        "embed": ["embed", many],
        "run": ["run", "--train", LABELLED, "--unlabeled", UNLABELED, "--test", TEST, "--recipe", "offline"],
        "study": ["study", write_spec(tmp_path, methods=methods)],
    }

    def begin(name, out, largest_file=None):
        arguments = [
            *commands[name],
            "--out",
            out / "views.jsonl" if name == "augment" else out,
            *set_flags(
                {} if name == "augment" else SETTINGS | ({"report.checks": False} if name == "run" else {})
            ),
        ]
        process = context.Process(
            target=child, args=(list(map(str, arguments)), tmp_path / "log", largest_file)
        )
        process.start()
        return process

    return begin


def finish(process):
    process.join(200)
    return process.exitcode


def products(out):
    """The weights, views and tables in sight. Other files hold timings."""
    patterns = ("*.safetensors", "*.jsonl", "predictions.csv", "results.md")
    files = (file for pattern in patterns for file in out.rglob(pattern))
    return {
        str(file.relative_to(out)): file.read_bytes()
        for file in files
        if "/." not in f"/{file.relative_to(out)}"
    }


@pytest.mark.parametrize("name", ["mlm", "train", "augment", "embed", "run", "study"])
def test_after_a_kill_the_same_command_gives_the_uninterrupted_result(tmp_path, start, name):
    process, began = start(name, tmp_path / "straight"), time.monotonic()
    assert finish(process) == 0, (tmp_path / "log").read_text()
    seconds, expected = time.monotonic() - began, products(tmp_path / "straight")
    chance, kills = random.Random(0), 0
    for trial in range(20 * KILLS):
        out = tmp_path / f"killed-{trial}"
        process = start(name, out)
        time.sleep(chance.random() * seconds)
        process.kill()
        kills += finish(process) == -signal.SIGKILL
        assert products(out).items() <= expected.items()
        assert finish(start(name, out)) == 0, (tmp_path / "log").read_text()
        assert products(out) == expected != {}
        if kills == KILLS:
            break
    assert kills == KILLS


def test_ctrl_c_says_how_to_go_on(tmp_path, start):
    process, deadline = start("train", tmp_path / "out"), time.monotonic() + 100
    while not any((tmp_path / "out").glob(".kohate/work/*/step-*")):
        assert process.is_alive() and time.monotonic() < deadline
        time.sleep(0.002)
    os.kill(process.pid, signal.SIGINT)
    assert finish(process) == 130 and "run the same command" in (tmp_path / "log").read_text()
    assert (
        finish(start("train", tmp_path / "out")) == 0
        and "Going on from step" in (tmp_path / "log").read_text()
    )


@pytest.mark.parametrize("name", ["mlm", "train", "augment", "embed"])
def test_a_full_disk_gets_a_message_and_leaves_no_half_output(tmp_path, start, name):
    assert finish(start(name, tmp_path / "out", largest_file=160_000)) == 2, (tmp_path / "log").read_text()
    assert "The disk is full" in (tmp_path / "log").read_text() and not products(tmp_path / "out")
    assert finish(start(name, tmp_path / "out")) == 0 and products(tmp_path / "out")
