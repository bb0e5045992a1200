"""No command that writes loses a file of the user's, of another command's, or one that it reads."""

import shutil
from functools import cache

import pytest
import tomli_w

import kohate
from kohate import KohateError
from tests.support import LABELLED, QUICK, ROOT, TEST, read_csv, write_csv

LINEAR = {"train.classifier": "linear"}
NO_CHECKS = {"report.checks": False}
FOLDER_COMMANDS = ["run", "train", "mlm", "embed", "evaluate", "calibrate", "export", "study"]


@pytest.fixture(scope="module")
def call(tmp_path_factory, tiny, trained):
    """Run a command by name. Another `source` makes another result."""

    @cache
    def exportable():
        out = tmp_path_factory.mktemp("exportable")
        kohate.train(LABELLED, out, model=tiny("bert"), settings=QUICK | {"plm.head": "first"})
        return out

    def study(source, out, **options):
        task = {"train": str(LABELLED), "test": str(source)}
        spec = {"tasks": {"sample": task}, "labels_per_class": [20], "seeds": [0], "recipe": "offline"}
        path = tmp_path_factory.mktemp("spec") / "spec.toml"
        path.write_text(tomli_w.dumps(spec | {"methods": {"linear": LINEAR}}))
        kohate.study(path, out, **options)

    commands = {
        "run": lambda source, out, **options: kohate.run(
            LABELLED, out, test=source, recipe="offline", settings=LINEAR | NO_CHECKS, **options
        ),
        "train": lambda source, out, **options: kohate.train(source, out, classifier="linear", **options),
        "mlm": lambda source, out, **options: kohate.mlm(
            source, out, model=tiny("bert"), max_steps=1, **options
        ),
        "embed": lambda source, out, **options: kohate.embed(
            source, out, settings={"embed.buckets": 100, "embed.width": 4, "embed.epochs": 1}, **options
        ),
        "evaluate": lambda source, out, **options: kohate.evaluate(
            trained("linear"), source, out, settings=NO_CHECKS, **options
        ),
        "calibrate": lambda source, out, **options: kohate.calibrate(
            trained("linear"), source, out, **options
        ),
        "export": lambda source, out, **options: kohate.export(
            exportable(), out, format="transformers", check=source, **options
        ),
        "study": study,
    }
    return lambda name, out, source=TEST, **options: commands[name](source, out, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, call):
    @cache
    def make(name):
        call(name, out := tmp_path_factory.mktemp(name) / "out")
        return out

    return lambda name, folder: shutil.copytree(make(name), folder / "out")


@pytest.fixture
def other_rows(tmp_path):
    return write_csv(tmp_path / "other.csv", [row.values() for row in read_csv(TEST)[3:]])


def visible(out):
    return [path for path in sorted(out.rglob("*")) if path.is_file() and ".kohate" not in path.parts]


def snapshot(paths):
    return {path: path.read_bytes() for path in paths}


def add_notes(out):
    notes = [folder / f"drafts/on {folder.name}.txt" for folder in {path.parent for path in visible(out)}]
    for path in notes:
        path.parent.mkdir()
        path.write_text("mine")
    return notes


@pytest.mark.parametrize("name", FOLDER_COMMANDS)
def test_a_repeat_restores_a_missing_file_and_loses_nothing(tmp_path, call, finished, other_rows, name):
    out = finished(name, tmp_path)
    edited, *_, moved = (path for path in visible(out) if path.parent == out)
    edited.write_bytes(edited.read_bytes() + b"\n")
    moved.rename(tmp_path / "moved")
    mine = snapshot([edited, *add_notes(out)])
    if name == "study":
        # A spec may have grown, so a study's tables are always new, and an edited one is in their way.
        with pytest.raises(KohateError, match=f"Changed since.*{edited.name}"):
            call(name, out)
    else:
        call(name, out)
        assert moved.exists()
    with pytest.raises(KohateError, match=f"Changed since.*{edited.name}"):
        call(name, out, other_rows, overwrite=True)
    assert snapshot(mine) == mine


@pytest.mark.parametrize("name", FOLDER_COMMANDS)
def test_overwrite_replaces_its_own_files_and_no_others(tmp_path, call, finished, other_rows, name):
    out = finished(name, tmp_path)
    own, mine = snapshot(visible(out)), snapshot(add_notes(out))
    call(name, out, other_rows, overwrite=True)
    assert snapshot(mine) == mine and snapshot(own) != own


@pytest.mark.parametrize("name", FOLDER_COMMANDS)
def test_overwrite_spares_users_files_that_have_the_results_names(tmp_path, call, finished, name):
    out = finished(name, tmp_path)
    shutil.rmtree(out / ".kohate")
    for path in visible(out):
        if path.parent == out:
            path.write_text("mine")
    mine = snapshot(visible(out))
    with pytest.raises(KohateError, match="did not write"):
        call(name, out, overwrite=True)
    assert snapshot(mine) == mine


@pytest.mark.parametrize("name", FOLDER_COMMANDS)
def test_overwrite_spares_the_result_of_another_command(tmp_path, call, finished, name):
    other = "train" if name == "run" else "run"
    theirs = snapshot(visible(out := finished(other, tmp_path)))
    with pytest.raises(KohateError, match=f"work of `kohate {other}`"):
        call(name, out, overwrite=True)
    assert snapshot(visible(out)) == theirs


@pytest.mark.parametrize(
    ("name", "place"),
    [
        *((name, ".kohate/work/rows.csv") for name in FOLDER_COMMANDS),
        ("run", "model/rows.csv"),
        ("run", "predictions.csv"),
    ],
)
def test_an_input_where_the_command_writes_is_refused(tmp_path, call, finished, other_rows, name, place):
    source = (out := finished(name, tmp_path)) / place
    source.parent.mkdir(exist_ok=True)
    shutil.copy(other_rows, source)
    (link := tmp_path / "link.csv").symlink_to(source)
    with pytest.raises(KohateError, match="also an input"):
        call(name, out, link, overwrite=True)
    assert source.read_bytes() == other_rows.read_bytes()


@pytest.mark.parametrize("name", ["predict", "augment", "suggest"])
def test_a_single_file_is_replaced_on_request_unless_it_is_read(tmp_path, trained, tiny, other_rows, name):
    model = shutil.copytree(tiny("bert") if name == "augment" else trained("linear"), tmp_path / "model")
    rules = write_csv(tmp_path / "rules.csv", [("바보", "block")], ("phrase", "action"))
    write = {
        "predict": lambda out, **options: kohate.predict(model, other_rows, out, rules=rules, **options),
        "augment": lambda out, **options: kohate.augment(other_rows, out, model=model, **options),
        "suggest": lambda out, **options: kohate.suggest(model, other_rows, out, **options),
    }[name]
    (soft := tmp_path / "soft.csv").symlink_to(other_rows)
    (hard := tmp_path / "hard.csv").hardlink_to(next(model.glob("*.json")))
    inputs = [other_rows, soft, hard, write_csv(model / "kept.csv", []), *[rules] * (name == "predict")]
    before = snapshot(inputs)
    for out in inputs:
        with pytest.raises(KohateError, match="also an input"):
            write(out, overwrite=True)
    (out := tmp_path / "out.csv").write_text("mine")
    with pytest.raises(KohateError, match="--overwrite"):
        write(out)
    write(out, overwrite=True)
    assert len(read_csv(out)) >= len(read_csv(other_rows)) and snapshot(inputs) == before
    assert (tmp_path / "out.csv.bak").read_text() == "mine"
    out.write_bytes(edited := out.read_bytes() + "내가 단 라벨,bad".encode())
    with pytest.raises(KohateError, match="Changed since"):
        write(out, overwrite=True, **{"views": 3} if name == "augment" else {})
    assert out.read_bytes() == edited


@pytest.mark.parametrize("name", ["run", "train"])
def test_a_replaced_model_still_loads_with_its_scores(tmp_path, call, finished, other_rows, name):
    old = kohate.Classifier.load(out := finished(name, tmp_path))
    settings = LINEAR | (NO_CHECKS if name == "run" else {})
    getattr(kohate, name)(other_rows, out, recipe="offline", settings=settings, overwrite=True)
    assert kohate.Classifier.load(out / "previous").version == old.version
    assert kohate.Classifier.load(out).version != old.version


def test_a_run_of_an_earlier_release_is_replaced_on_request_and_none_of_it_is_lost(tmp_path, call):
    stored = ROOT / "tests/fixtures/release-0.3.0/finished"
    # Plain copies get today's dates, whatever dates a checkout gave the fixture.
    out = shutil.copytree(stored, tmp_path / "out", copy_function=shutil.copy)
    notes, old = snapshot(add_notes(out)), set(snapshot(visible(out)).values())
    with pytest.raises(KohateError, match="--overwrite"):
        call("run", out)
    call("run", out, overwrite=True)
    assert kohate.Classifier.load(out / "model").kind == "linear" and snapshot(notes) == notes
    assert kohate.Classifier.load(out / "previous").version == kohate.Classifier.load(stored).version
    assert old <= {path.read_bytes() for path in out.rglob("*") if path.is_file()}
