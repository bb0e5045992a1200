"""Commands run in a Python that sees only the libraries of the dependency group `light`."""

import json
import os
import socket
import subprocess
import sys
import time
import tomllib
from http.client import HTTPConnection
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import kohate
from kohate_core.storage.bundle import bundled

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
LIGHT = PROJECT["dependency-groups"]["light"]
STORED = ROOT / "tests/fixtures/release-0.4.0"
RAW = bundled("sample/unlabeled.txt")


def with_dependencies(requirements):
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate():
            yield (found := distribution(requirement.name))
            yield from with_dependencies(found.requires or [])


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    site = tmp_path_factory.mktemp("site-packages")
    libraries = {each.name: each for each in [*with_dependencies(LIGHT), distribution("kohate")]}
    tops = {file.parts[0]: each for each in libraries.values() for file in each.files}
    for name in tops.keys() - {"..", "__pycache__"}:
        (site / name).symlink_to(tops[name].locate_file(name))

    def start(*arguments):
        # -S leaves the environment's own site-packages off the path.
        return subprocess.Popen(
            [sys.executable, "-S", "-m", "kohate", *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{site}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    return start


def finished(process, code=0):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == code, output
    return output


def test_the_group_asks_for_the_versions_that_the_whole_install_does():
    project = PROJECT["project"]
    assert set(LIGHT) <= {*project["dependencies"], *project["optional-dependencies"]["serve"]}


def test_version(start):
    assert finished(start("--version")) == f"kohate {kohate.__version__}\n"


@pytest.mark.parametrize("model", ["starter", "teacher", "exported", "exported-elmo", "exported-linear"])
def test_a_model_is_calibrated_on_raw_comments_and_predicts(start, trained, tmp_path, model):
    source = model if model == "starter" else trained(model) if model == "teacher" else STORED / model
    copy, out = tmp_path / "copy", tmp_path / "scores.jsonl"
    finished(start("calibrate", source, RAW, "--out", copy, "--set", "decisions.review_budget=0.2"))
    finished(start("predict", copy, RAW, "--out", out))
    actions = [json.loads(line)["action"] for line in out.read_bytes().splitlines()]
    assert len(actions) == 500 and actions.count("allow") == pytest.approx(400, abs=25)


def test_the_starter_is_served(start):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with start("serve", "starter", "--port", port) as server:
        try:
            connection = HTTPConnection("127.0.0.1", port, timeout=60)
            while server.poll() is None and not connection.sock:
                try:
                    connection.connect()
                except ConnectionRefusedError:
                    time.sleep(0.1)
            assert connection.sock, server.stdout.read()
            body = json.dumps({"input": ["이 병신 새끼야", "오늘 날씨가 좋네요"]})
            connection.request("POST", "/v1/moderations", body, {"Content-Type": "application/json"})
            assert [each["flagged"] for each in json.load(connection.getresponse())["results"]] == [
                True,
                False,
            ]
            connection.close()
        finally:
            server.terminate()


@pytest.mark.parametrize("command", [["demo"], ["export", "starter"], ["predict", STORED / "finished", RAW]])
def test_anything_else_says_what_to_install(start, tmp_path, command):
    output = finished(start(*command, "--out", tmp_path / "out.csv"), code=2)
    assert "pip install ." in output and "Traceback" not in output
