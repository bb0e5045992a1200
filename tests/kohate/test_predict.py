"""`predict` from the command line and from a notebook."""

import gc
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kohate
from classifier.decisions.policy import Policy
from classifier.model import save_seen
from kohate import Classifier, KohateError, parallel
from tests.kohate import scripted
from tests.tiny_filter import tiny_filter

ROOT = Path(__file__).parent.parent.parent
STORED = sorted(path.parent for path in ROOT.glob("tests/fixtures/format-*/*/kohate.json"))
TEXTS = ["오늘 날씨가 좋네요", "너 멍1청아", "쿵쾅 경기"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_filter(tmp_path_factory.mktemp("filter"))


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules.csv").write_text("phrase,action\n쿵쾅,block\n", encoding="utf-8")
    return tmp_path / "rules.csv"


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_a_file_gets_the_answers_that_python_gets(model, rules, tmp_path, cli, ending):
    source, out = tmp_path / "in.txt", tmp_path / f"out.{ending}"
    source.write_text("\n".join(TEXTS), encoding="utf-8")
    assert cli("predict", model.folder, source, "--out", out, "--explain", "--mask", "--rules", rules)[0] == 0
    if ending == "parquet":
        from pyarrow.parquet import read_table

        rows = read_table(out).to_pylist()
    else:
        rows = [json.loads(line) for line in out.read_bytes().splitlines()]
    answers = model.predict(TEXTS, explain=True, mask=True, rules=rules)
    assert rows == [{"text": text, **each.as_row()} for text, each in zip(TEXTS, answers, strict=True)]
    assert [row["masked"] for row in rows] == ["오늘 날씨가 좋네요", "너 ****", "** 경기"]
    assert rows[2]["rules"] == [{"phrase": "쿵쾅", "action": "block", "start": 0, "end": 2}]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_spreadsheet_can_be_sorted_by_a_category(tmp_path, ending):
    model, out = scripted.Categorised.load(scripted.STORED), tmp_path / f"out.{ending}"
    kohate.predict(model, ["gender 3", "threat 3", "-3"], out, categories=True)
    rows = pd.read_csv(out) if ending == "csv" else pd.read_excel(out, engine="openpyxl")
    assert rows.sort_values("categories.threat")["text"].iloc[-1] == "threat 3"
    assert rows["targets.gender"].idxmax() == 0 and rows["scores.bad"].idxmin() == 2


def test_a_file_has_categories_on_request_and_a_frame_always(tmp_path):
    model, out = scripted.Categorised.load(scripted.STORED), tmp_path / "out.jsonl"
    (answer,) = model.predict("threat 3")
    for asked in (False, True):
        kohate.predict(model, ["threat 3"], out, categories=asked, overwrite=True)
        assert json.loads(out.read_bytes()) == {"text": "threat 3", **answer.as_row(asked)}
    assert kohate.predict(model, ["threat 3"])["categories"][0] == answer.categories


def test_one_comment_shows_its_categories_on_request(cli, monkeypatch):
    monkeypatch.setattr(kohate, "Classifier", scripted.Categorised)
    assert "categories" not in cli("predict", scripted.STORED, "threat -3")[1]
    printed = cli("predict", scripted.STORED, "threat -3", "--categories")[1]
    assert "\ncategories: profanity 0.0" in printed and "\ntargets: gender" in printed


def test_a_model_with_no_categories_says_so(model, rules, tmp_path, cli):
    for arguments in (["댓글"], [rules, "--out", tmp_path / "out.csv"]):
        code, printed, error = cli("predict", model.folder, *arguments, "--categories")
        assert (code, printed) == (2, "") and "has no categories" in error
    assert list(tmp_path.iterdir()) == [rules]


def test_sigterm_leaves_no_draft(model, tmp_path):
    command = [sys.executable, "-m", "kohate", "predict", model.folder, "-", "--out", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=ROOT) as process:
        while not any(tmp_path.glob(".out.csv.kohate/draft")) and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
    assert not any(tmp_path.iterdir())


def test_several_processes_give_the_rows_of_one(model, rules, tmp_path, monkeypatch):
    changed = Classifier.load(model.folder)
    changed.policy = Policy(review_threshold=1e-9)
    texts = [f"{text} {number}" for number in range(40) for text in TEXTS]
    kohate.predict(changed, texts, tmp_path / "one.jsonl", rules=rules, mask=True)
    monkeypatch.setattr("kohate.scoring.CHUNK_ROWS", 7)
    monkeypatch.setattr(parallel, "LEAST_SECONDS", 0)
    monkeypatch.setattr(parallel, "_processes", lambda model: 2)
    kohate.predict(changed, texts, tmp_path / "two.jsonl", rules=rules, mask=True)
    assert (tmp_path / "two.jsonl").read_bytes() == (tmp_path / "one.jsonl").read_bytes()
    assert len(set(parallel.map_chunks(lambda *_: os.getpid(), model, texts, 7))) == 2


def test_the_rules_file_is_never_overwritten(model, rules):
    with pytest.raises(KohateError, match="input"):
        kohate.predict(model, TEXTS, rules, rules=rules, overwrite=True)


def test_one_comment_is_printed_with_its_spans_marked(model, rules, cli):
    code, printed, _ = cli("predict", model.folder, "[b]오늘 너 멍청아 쿵쾅", "--rules", rules, "--mask")
    assert code == 0 and printed.splitlines()[0] == "[b]오늘 너 [멍청아] [쿵쾅]"
    assert {"prediction: bad", "action: block", "rule: block 쿵쾅"} < set(printed.splitlines())


@pytest.mark.parametrize(
    "arguments", [["coments.csv"], ["댓글.cvs"], ["data/comments"], ["댓글", "--out", "-"]]
)
def test_a_mistyped_file_name_is_not_judged_as_a_comment(model, cli, arguments):
    code, printed, error = cli("predict", model.folder, *arguments)
    assert (code, printed) == (2, "") and arguments[0] in error


@pytest.mark.parametrize("policy", [Policy(), Policy(review_threshold=1e-9, block_threshold=1e-8)])
def test_empty_text_is_allowed_whatever_the_model_scores_it(tmp_path, policy):
    model = tiny_filter(tmp_path, policy=policy, labels=("clean", "bad"))
    assert model.probabilities("")[0, 1] > 0.5
    for answer in model.predict(["", " \n\u3000", "\u200b", "https://example.com"], explain=True):
        assert (answer.label, answer.action, answer.spans) == ("clean", "allow", [])


def test_a_series_or_a_frame_gives_a_frame_with_the_same_index(model):
    frame = pd.DataFrame({"id": [1, 2, 3], "댓글": [*TEXTS[:2], None]}, index=["c", "a", "a"])
    for answers in (model.predict(frame), model.predict(frame["댓글"])):
        assert answers.index.equals(frame.index) and list(answers) == ["prediction", "scores", "action"]
        assert answers["prediction"].tolist() == ["clean", "bad", "clean"]
    assert list(model.predict(frame[:0], mask=True)) == ["prediction", "scores", "action", "masked"]


@pytest.mark.parametrize("texts", [{"text": ["병신"]}, pd.DataFrame({"a": ["병신"], "b": ["좋다"]}), None])
def test_column_names_are_never_scored(model, texts):
    with pytest.raises(KohateError, match="Pass"):
        model.predict(texts)


def test_the_command_needs_no_output_file(model):
    frame = pd.DataFrame({"body": TEXTS, "action": pd.Categorical([*"xyz"])}, index=[7, 7, 2])
    rows = kohate.predict(model, frame, text_column="body", explain=True)
    assert list(rows) == ["body", "input_action", "prediction", "scores", "action", "spans"]
    assert rows.index.equals(frame.index) and rows["input_action"].dtype == "category"
    assert rows["spans"].map(len).tolist() == [0, 1, 0]
    assert kohate.predict(model, frame["body"]).index.equals(frame.index)
    assert kohate.predict(model.folder, TEXTS)["text"].tolist() == TEXTS


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_pickle_loads_where_the_folder_is_missing(stored, tmp_path):
    model = Classifier.load(shutil.copytree(stored, tmp_path / "model"))
    expected, pickled = model.probabilities(TEXTS), pickle.dumps(model)
    shutil.rmtree(tmp_path / "model")
    np.testing.assert_allclose(pickle.loads(pickled).probabilities(TEXTS), expected, atol=1e-6)


def test_copies_and_pickles_carry_nested_models_and_leave_nothing_behind(tmp_path):
    model, nested = tiny_filter(tmp_path / "model"), tiny_filter(tmp_path / "model/teacher")
    restored = pickle.loads(pickle.dumps(model))
    restored.copy_to(tmp_path / "copy")
    assert Classifier.load(tmp_path / "copy/teacher").predict(TEXTS) == nested.predict(TEXTS)
    folder = restored.folder
    del restored
    gc.collect()
    assert not folder.exists()


def test_a_model_whose_folder_was_retrained_does_not_pickle_as_the_new_one(tmp_path):
    model = tiny_filter(tmp_path)
    tiny_filter(tmp_path, labels=("clean", "bad"))
    with pytest.raises(KohateError, match="changed since"):
        pickle.dumps(model)


def test_from_pretrained_downloads_only_what_is_not_a_path(model, monkeypatch):
    asked = []

    def snapshot_download(repository, revision, **_):
        asked.append((repository, revision))
        return str(model.folder)

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    assert Classifier.from_pretrained("owner/filter@v1").predict(TEXTS) == model.predict(TEXTS)
    assert Classifier.from_pretrained(str(model.folder)).folder == model.folder
    with pytest.raises(KohateError, match="does not exist"):
        Classifier.from_pretrained("./runs/missing")
    assert asked == [("owner/filter", "v1")]


@pytest.mark.parametrize("precision", ["int8", "fp16", "bf16"])
def test_a_precision_that_would_not_be_used_is_refused(model, precision):
    with pytest.raises(KohateError, match="precision"):
        Classifier.load(model.folder, precision)
    with pytest.raises(KohateError, match="precision"):
        kohate.predict(model, TEXTS, precision=precision)


def test_a_text_that_normalises_to_a_training_text_was_seen(tmp_path):
    texts = ["너 멍1청아", "너멍청아", "<p>너 멍청아</p>", "너 천재야"]
    assert not tiny_filter(tmp_path).seen(texts).any()
    save_seen(["너 멍청아"], tmp_path)
    assert Classifier.load(tmp_path).seen(texts).tolist() == [True, True, True, False]
    save_seen(["너 천재야"], tiny_filter(tmp_path / "teacher").folder)
    assert Classifier.load(tmp_path).seen(texts).all()


def test_a_full_gpu_is_not_a_damaged_model(model, monkeypatch):
    import torch

    def load_scorer(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")

    monkeypatch.setattr("classifier.model.load_scorer", load_scorer)
    with pytest.raises(KohateError, match="out of memory") as caught:
        Classifier.load(model.folder)
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize("name", ["classifier.py", "augment.py", "mixtext.py"])
def test_a_users_file_that_hides_a_package_is_named(tmp_path, name):
    (tmp_path / name).touch()
    (tmp_path / "script.py").write_text("import kohate")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, env=environment)
    assert f"{tmp_path / name} hides" in done.stderr.decode()


def test_the_package_lists_its_names_and_version():
    assert {"Classifier", "Rules", "predict", "serve"} < set(dir(kohate))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert kohate.__version__ == project["version"]


def test_a_setting_that_predict_would_ignore_is_refused(model):
    with pytest.raises(KohateError, match=r"decisions\.abuse_rate"):
        kohate.predict(model, TEXTS, settings={"decisions.abuse_rate": 0.1})
