import gc
import pickle
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from classifier.decisions.policy import Policy
from classifier.model import Classifier
from classifier.rules import Rules
from kohate.server.messages import HEADER, framed
from tests.kohate.server.harness import MODERATIONS, eventually, serving
from tests.tiny_filter import tiny_filter

WEIGHTS = "weights.safetensors"


def scale_weights(folder, factor):
    weights = load_file(folder / WEIGHTS)
    scaled = {name: w * factor if w.dtype.kind == "f" else w for name, w in weights.items()}
    save_file(scaled, folder / WEIGHTS)


@pytest.fixture
def models(tmp_path):
    """Two models whose files would load if they were mixed."""
    old = tiny_filter(tmp_path / "old")
    scale_weights(tiny_filter(tmp_path / "new", labels=("worse", "clean")).folder, 2)
    return old, Classifier.load(tmp_path / "new")


@contextmanager
def steady_traffic(server, models):
    """Throughout the block, each request must be answered by one of `models`, with that model's scores."""
    expected, is_over = (
        {model.version: model.predict("병신")[0].scores for model in models},
        threading.Event(),
    )

    def ask():
        while not is_over.wait(0.01):
            status, reply = server.call(MODERATIONS, {"input": "병신"})
            assert status == 200 and reply["results"][0]["scores"] == expected[reply["model"]]

    with ThreadPoolExecutor(1) as thread:
        asking = thread.submit(ask)
        try:
            yield
        finally:
            is_over.set()
        asking.result()


def wait_for(server, model, is_stale=False):
    eventually(lambda: server.health().items() >= {"model": model.version, "model_stale": is_stale}.items())
    lines = {f'kohate_model_info{{version="{model.version}"}} 1.0', f"kohate_model_stale {is_stale:.1f}"}
    assert {line for line in server.metrics() if line.startswith("kohate_model")} == lines


def test_a_runs_model_is_renamed_into_place_and_back(models, tmp_path):
    (old, new), live = models, tmp_path / "run/model"
    shutil.copytree(old.folder, live)
    with serving(live.parent) as server, steady_traffic(server, models):
        live.rename(tmp_path / "kept")
        wait_for(server, old, is_stale=True)
        new.folder.rename(live)
        wait_for(server, new)
        shutil.rmtree(live)
        (tmp_path / "kept").rename(live)
        wait_for(server, old)


def test_a_link_is_pointed_at_another_model_and_then_its_threshold_is_edited(models, tmp_path):
    (old, new), link = models, tmp_path / "live"
    link.symlink_to(old.folder)
    with serving(link) as server:
        link.unlink()
        link.symlink_to(new.folder)
        wait_for(server, new)
        new.manifest.model_copy(update={"policy": Policy(review_threshold=1e-30)}).save(new.folder)
        wait_for(server, Classifier.load(new.folder))
        assert server.judged("경기")["flagged"]


@pytest.mark.parametrize("order", [("kohate.json", WEIGHTS), (WEIGHTS, "kohate.json")])
def test_a_folder_that_is_half_copied_never_answers(models, tmp_path, caplog, order):
    (old, new), (first, second) = models, order
    with serving(old.folder) as server, steady_traffic(server, models):
        shutil.copyfile(new.folder / first, old.folder / first)
        wait_for(server, old, is_stale=True)
        assert f"files of the old model: {second}" in caplog.text
        (old.folder / second).write_bytes((new.folder / second).read_bytes()[:100])
        eventually(lambda: "damaged" in caplog.text)
        shutil.copyfile(new.folder / second, old.folder / second)
        wait_for(server, new)


def test_a_model_that_fails_its_trial_does_not_take_over(models, caplog):
    old, new = models
    scale_weights(new.folder, np.nan)
    with serving(old.folder) as server, steady_traffic(server, [old]):
        shutil.rmtree(old.folder)
        new.folder.rename(old.folder)
        eventually(lambda: f"{old.folder} is damaged" in caplog.text)
        wait_for(server, old, is_stale=True)


def test_changed_rules_take_effect_and_broken_ones_do_not(model, tmp_path, caplog):
    rules = tmp_path / "rules.csv"
    rules.write_text("phrase,action\n경기,review\n", encoding="utf-8")
    with serving(model, rules) as server:
        assert server.judged("오늘 경기")["action"] == "review"
        for spoil in (lambda: rules.write_text("phrase,action\na,blok\n"), rules.unlink):
            rules.write_text("phrase,action\n경기,block\n", encoding="utf-8")
            eventually(lambda: server.judged("경기")["action"] == "block")
            eventually(lambda: not server.health()["rules_stale"])
            spoil()
            eventually(lambda: server.health()["rules_stale"])
            match = {"phrase": "경기", "action": "block", "start": 3, "end": 5}
            assert server.judged("오늘 경기")["rules"] == [match]
            assert "kohate_rules_stale 1.0" in server.metrics()
        rules.write_text("phrase,action\n")
        eventually(lambda: server.health().items() >= {"rules": 0, "rules_before": 1}.items())
        assert "Read 0 rules" in caplog.text and "There were 1 before" in caplog.text


def test_rules_reach_a_worker_whole_and_leave_nothing_behind():
    phrases = {f"뿌꾸{number}빵": "block" for number in range(500)} | {
        "𠮷 밥🍞": "review",
        "뿌꾸1빵집": "allow",
    }
    text = "뿌꾸7빵 𠮷 밥🍞 뿌꾸1빵집"
    for rules in (Rules(phrases), Rules({})):
        assert pickle.loads(framed(rules)[HEADER.size :]).apply(text) == rules.apply(text)
    gc.collect()
    before = sys.getallocatedblocks()
    framed(Rules(phrases))
    gc.collect()
    assert sys.getallocatedblocks() - before < len(phrases)
