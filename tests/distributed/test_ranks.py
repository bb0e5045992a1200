"""Real DDP and ZeRO on two CPU ranks, against one process."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec

import psutil
import pytest
import torch
from safetensors.torch import load_file

import kohate
from tests.distributed.work import work
from tests.support import LABELLED, QUICK, ROOT, UNLABELED, environment, read_jsonl, set_flags

needs_deepspeed = pytest.mark.skipif(not find_spec("deepspeed"), reason="needs the deepspeed extra")


def launcher(config, precision="no"):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    if config == "ddp":
        return ["torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", port]
    file = ROOT / f"scripts/launch/{config}.yaml"
    return [
        "accelerate",
        "launch",
        "--config_file",
        file,
        "--main_process_port",
        port,
        "--mixed_precision",
        precision,
    ]


def start(*arguments):
    env = environment(CUDA_VISIBLE_DEVICES="")
    return subprocess.Popen(
        list(map(str, arguments)), env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def kill(process):
    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            each.send_signal(signal.SIGKILL)
    process.communicate()


def finish(process):
    try:
        output, _ = process.communicate(timeout=400)
    except subprocess.TimeoutExpired:
        kill(process)
        raise
    assert process.returncode == 0, output[-6000:]
    return output


def wait_for_checkpoint(process, out):
    deadline = time.monotonic() + 300
    while not any(out.glob(".kohate/work/training/step-*[4-9]")):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def alone(tmp_path_factory, tiny):
    out = tmp_path_factory.mktemp("alone")
    work(tiny("electra"), out)
    return out


@pytest.fixture(
    scope="module", params=["ddp", *(pytest.param(f"zero{n}", marks=needs_deepspeed) for n in (2, 3))]
)
def ranks(request, tmp_path_factory, tiny):
    out = tmp_path_factory.mktemp(request.param)
    finish(start(*launcher(request.param), ROOT / "tests/distributed/work.py", tiny("electra"), out))
    return out


def assert_same_weights(first, second):
    first, second = load_file(first), load_file(second)
    assert first.keys() == second.keys()
    for name in first:
        torch.testing.assert_close(first[name], second[name], atol=1e-4, rtol=1e-3, msg=name)


def test_two_ranks_train_the_same_weights_as_one(ranks, alone, tiny):
    assert_same_weights(ranks / "mlm/model.safetensors", alone / "mlm/model.safetensors")
    assert_same_weights(ranks / "plm/weights.safetensors", alone / "plm/weights.safetensors")
    with pytest.raises(AssertionError):
        assert_same_weights(ranks / "mlm/model.safetensors", tiny("electra") / "model.safetensors")


def test_an_early_stop_after_saves_leaves_a_whole_model(ranks):
    assert json.loads((ranks / "stopped/metrics.json").read_text())["steps"] == 4
    for file in ("stopped/model.safetensors", "mixtext/weights.safetensors", "textcnn/weights.safetensors"):
        assert all(weight.numel() and weight.isfinite().all() for weight in load_file(ranks / file).values())
    assert all(kohate.Classifier.load(ranks / name).predict("좋아요") for name in ("mixtext", "textcnn"))


def test_each_row_is_scored_once(ranks, alone):
    found, expected = (read_jsonl(out / "predictions.jsonl") for out in (ranks, alone))
    assert len(found) == 11 and [row["text"] for row in found] == [row["text"] for row in expected]
    assert [row["scores"]["bad"] for row in found] == pytest.approx(
        [row["scores"]["bad"] for row in expected], abs=2e-3
    )
    found, expected = (json.loads((out / "evaluation/metrics.json").read_text()) for out in (ranks, alone))
    assert (found["n"], found["macro_f1"]) == (11, expected["macro_f1"])


def test_two_ranks_write_the_same_views_as_one(ranks, alone):
    assert (ranks / "views.jsonl").read_bytes() == (alone / "views.jsonl").read_bytes()
    assert sum(bool(row["edits"]) for row in read_jsonl(ranks / "views.jsonl")) > 3000


@needs_deepspeed
def test_a_killed_zero_run_goes_on_on_two_ranks_or_on_one(tmp_path, tiny):
    settings = QUICK | {"mlm.fit.max_steps": 40, "fit.save_seconds": 0}

    def arguments(name):
        return (
            ROOT / "scripts/train_mlm.py",
            UNLABELED,
            "--model",
            tiny("bert"),
            "--out",
            tmp_path / name,
            *set_flags(settings),
        )

    process = start(*launcher("zero2"), *arguments("two"))
    wait_for_checkpoint(process, tmp_path / "two")
    kill(process)
    shutil.copytree(tmp_path / "two", tmp_path / "one")
    assert "Going on from step" in finish(start(*launcher("zero2"), *arguments("two")))
    assert "with a new optimizer: the checkpoint is for ZeRO-2 on 2 ranks" in finish(
        start(sys.executable, *arguments("one"))
    )
    kohate.mlm(UNLABELED, tmp_path / "straight", model=tiny("bert"), settings=settings)
    assert_same_weights(tmp_path / "two/model.safetensors", tmp_path / "straight/model.safetensors")


@needs_deepspeed
def test_the_classifier_script_runs_under_the_shipped_bf16_config(tmp_path, tiny):
    script = ROOT / "scripts/train_classifier.py"
    files = "--train", LABELLED, "--unlabeled", UNLABELED, "--model", tiny("xlm-roberta"), "--out", tmp_path
    assert (
        finish(start(*launcher("zero1", "bf16"), script, *files, *set_flags(QUICK))).count("The model is in")
        == 1
    )
    assert kohate.Classifier.load(tmp_path).record["method"] == "mixtext"


def test_a_dead_rank_stops_the_launch_and_its_checkpoint_stays(tmp_path, tiny):
    settings = QUICK | {"mlm.fit.max_steps": 60, "fit.save_seconds": 0}
    arguments = (
        "-m",
        "kohate",
        "mlm",
        UNLABELED,
        "--model",
        tiny("bert"),
        "--out",
        tmp_path,
        *set_flags(settings),
    )
    process = start(*launcher("ddp"), *arguments)
    wait_for_checkpoint(process, tmp_path)
    psutil.Process(process.pid).children()[-1].kill()
    assert "SIGKILL" in process.communicate(timeout=120)[0] and process.returncode
    assert kohate.mlm(UNLABELED, tmp_path, model=tiny("bert"), settings=settings)["steps"] == 60


def test_two_machines_train_the_same_weights_as_one(tmp_path, tiny):
    settings = QUICK | {"mlm.fit.learning_rate": 1e-3}
    launch = *launcher("multi_gpu"), "--num_machines", 2, "--main_process_ip", "127.0.0.1"
    job = "-m", "kohate", "mlm", UNLABELED, "--model", tiny("bert"), "--out", tmp_path / "two"
    machines = [start(*launch, "--machine_rank", n, *job, *set_flags(settings)) for n in range(2)]
    try:
        outputs = list(map(finish, machines))
    finally:
        for machine in machines:
            if machine.poll() is None:
                kill(machine)
    assert ["step 6/6" in output for output in outputs] == [True, False]
    kohate.mlm(UNLABELED, tmp_path / "one", model=tiny("bert"), settings=settings)
    assert_same_weights(tmp_path / "two/model.safetensors", tmp_path / "one/model.safetensors")
