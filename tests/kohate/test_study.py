import json
import shutil

import numpy as np
import pytest
import tomli_w
from sklearn.metrics import f1_score

import kohate
from kohate import KohateError
from kohate.studies.spec import Spec
from tests.support import LABELLED, QUICK, ROOT, TEST, UNLABELED, read_csv

ODD_NAME = "50% & _x_ <b>"
METHODS = {
    "linear": {"train.classifier": "linear"},
    ODD_NAME: {"train.method": "supervised"},
    "mixtext": {},
    "broken": {"mixtext.layers": [9], "run.augment": False},
}


def write_spec(folder, **changes):
    task = {"train": str(LABELLED), "test": str(TEST), "unlabeled": [str(UNLABELED)]}
    spec = {"tasks": {"sample": task}, "labels_per_class": [20], "seeds": [0, 1], "recipe": "offline"}
    (folder / "spec.toml").write_text(tomli_w.dumps(spec | {"settings": QUICK, "methods": METHODS} | changes))
    return folder / "spec.toml"


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    result = kohate.study(write_spec(folder), folder / "out")
    return (
        folder / "out",
        result,
        json.loads((folder / "out/record.json").read_text(encoding="utf-8"))["runs"],
    )


def test_the_figures_are_those_of_the_saved_models(studied):
    out, result, runs = studied
    texts, truth = zip(*(row.values() for row in read_csv(TEST)), strict=True)

    def scores(method):
        models = [kohate.Classifier.load(out / run["model"]) for run in runs if run["method"] == method]
        return np.array(
            [f1_score(truth, [p.label for p in model.predict(texts)], average="macro") for model in models]
        )

    entry, ours = (
        next(entry for entry in result["results"] if entry["method"] == "mixtext"),
        scores("mixtext"),
    )
    assert (entry["mean"], entry["deviation"]) == pytest.approx((ours.mean(), ours.std(ddof=1)))
    assert (
        entry["low"] < entry["difference"] == pytest.approx((ours - scores("linear")).mean())
        and entry["difference"] < entry["high"]
    )


def test_methods_share_subsets_and_stages(studied):
    out, _, runs = studied
    subsets = {(run["seed"], run["hashes"]["labelled rows"]) for run in runs if "error" not in run}
    assert len(subsets) == len({digest for _, digest in subsets}) == 2
    assert len(list(out.glob("stages/mlm-*"))) == len(list(out.glob("stages/views-*"))) == 1


def test_failures_stay_visible_and_names_stay_text(studied):
    out, result, _ = studied
    pages = {kind: (out / f"results.{kind}").read_text(encoding="utf-8") for kind in ("md", "tex", "html")}
    assert (
        result["failed"] == 2
        and all("failed" in page for page in pages.values())
        and "layer 9" in pages["html"]
    )
    assert (
        r"50\% \& \_x\_ \textless{}b" in pages["tex"]
        and "_x_ &lt;b&gt;" in pages["html"]
        and r"\_x\_ \<b\>" in pages["md"]
    )
    assert [row["method"] for row in read_csv(out / "results.csv")] == list(METHODS)


def test_a_study_grows_without_repeating_a_run(studied, tmp_path):
    out, _, _ = studied
    before = {path: path.stat().st_mtime_ns for path in out.glob("stages/linear-*/kohate.json")}
    shutil.copytree(out, tmp_path / "out")
    kohate.study(
        write_spec(tmp_path, seeds=[0, 1, 2], methods={"linear": METHODS["linear"]}), tmp_path / "out"
    )
    after = {path.stat().st_mtime_ns for path in (tmp_path / "out").glob("stages/linear-*/kohate.json")}
    assert len(after) == 3 and set(before.values()) < after


def test_a_method_may_not_draw_its_own_labels(tmp_path):
    with pytest.raises(KohateError, match="all must share"):
        kohate.study(write_spec(tmp_path, methods={"a": {"train.validation_share": 0}}), tmp_path / "out")


def test_a_prior_that_has_read_the_task_is_refused_unless_the_spec_says_none(tmp_path, trained):
    changes = {"methods": {"teacher": {"train.classifier": "teacher"}}, "settings": {}, "seeds": [0]}
    with pytest.raises(KohateError, match=r'was trained on 9.% of .*start_from = "none"'):
        kohate.study(write_spec(tmp_path, start_from=str(trained("linear")), **changes), tmp_path / "out")
    assert not kohate.study(write_spec(tmp_path, start_from="none", **changes), tmp_path / "out")["failed"]


def test_the_shipped_specs_are_valid():
    specs = list((ROOT / "scripts/studies").glob("*.toml"))
    assert specs and all(Spec.read(path).cells({}) for path in specs)
