import json
import os
import shutil
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kohate import KohateError
from kohate_core.storage import digests, record, stage
from kohate_core.storage.digests import code_digest, digest_path
from kohate_core.storage.inputs import refuse_inputs
from kohate_core.storage.record import read_whole
from kohate_core.storage.single_file import output_file
from kohate_core.storage.stage import Stage

NESTED = ("model/kohate.json", "model/weights", "report.html")


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def writing(text, *names, fail=False, command="test"):
    def produce(space):
        for name in names or ["result.txt"]:
            save(space.draft / name, text)
        if fail:
            save(space.work / "checkpoint", text)
            raise RuntimeError("crash")
        return {"text": text, "resumed": (space.work / "checkpoint").exists()}

    return Stage(command, {"text": text}, produce)


def around(out, *inner, **options):
    """A stage that runs others, as `run` and `study` do."""

    def produce(space):
        return {each.name: each.run(out / each.name, overwrite=True) for each in inner}

    return Stage("outer", {}, produce, **options)


def visible(out):
    files = {path.relative_to(out).as_posix(): path for path in out.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in files.items() if ".kohate" not in name}


@pytest.fixture
def upgrade(monkeypatch):
    def change_the_code():
        monkeypatch.setattr(stage, "code_digest", lambda: "newer")

    return change_the_code


def test_a_finished_stage_is_not_repeated_unless_its_files_are_gone(tmp_path):
    writing("a").run(tmp_path, overwrite=False)
    assert writing("a", fail=True).run(tmp_path, overwrite=False)["text"] == "a"
    (tmp_path / "result.txt").unlink()
    writing("a").run(tmp_path, overwrite=False)
    assert visible(tmp_path) == {"result.txt": "a"}


def test_other_settings_need_overwrite_and_nothing_is_mixed(tmp_path):
    writing("a", "old/old.txt").run(tmp_path, overwrite=False)
    save(tmp_path / "notes.txt", "mine")
    with pytest.raises(KohateError, match=r"other data or settings \(text\).*--overwrite"):
        writing("b").run(tmp_path, overwrite=False)
    writing("b").run(tmp_path, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".kohate", "notes.txt", "result.txt"]


def test_a_users_file_stops_the_result_but_the_work_is_kept(tmp_path):
    mine = save(tmp_path / "result.txt", "mine")
    with pytest.raises(KohateError, match="not empty"):
        writing("a").run(tmp_path, overwrite=False)
    assert list(tmp_path.iterdir()) == [mine]
    with pytest.raises(KohateError, match=r"did not write: .*result\.txt"):
        writing("a").run(tmp_path, overwrite=True)
    mine.rename(tmp_path / "mine.txt")
    writing("a", fail=True).run(tmp_path, overwrite=False)
    assert visible(tmp_path) == {"mine.txt": "mine", "result.txt": "a"}


def test_a_repeat_restores_what_is_missing_and_keeps_what_was_added_or_changed(tmp_path, caplog):
    writing("a", *NESTED).run(tmp_path, overwrite=False)
    save(tmp_path / "model/NOTES.txt", "mine")
    save(tmp_path / "model/kohate.json", "edited")
    expected = visible(tmp_path)
    (tmp_path / "report.html").unlink()
    writing("a", *NESTED).run(tmp_path, overwrite=False)
    assert visible(tmp_path) == expected and "left as it is" in caplog.text
    with pytest.raises(KohateError, match=r"Changed since kohate wrote it: .*kohate\.json"):
        writing("b", *NESTED, fail=True).run(tmp_path, overwrite=True)


@pytest.mark.parametrize("kind", ["linear", "teacher"])
def test_only_the_same_command_replaces_a_result(tmp_path, kind):
    writing("a", command=kind).run(tmp_path / "mlm", overwrite=False)
    writing("b", command="textcnn").run(tmp_path / "mlm", overwrite=True)
    with pytest.raises(KohateError, match="work of `kohate train`"):
        writing("c", command="evaluate").run(tmp_path / "mlm", overwrite=True)
    with pytest.raises(KohateError, match="work of `kohate train`"):
        around(tmp_path, writing("c", command="mlm")).run(tmp_path, overwrite=True)
    assert visible(tmp_path) == {"mlm/result.txt": "b"}


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("inner", [False, True])
def test_an_input_is_never_replaced(tmp_path, link, inner):
    out = tmp_path / "out"
    old, new = (around(out, writing(text, *NESTED)) if inner else writing(text, *NESTED) for text in "ab")
    old.run(out, overwrite=False)
    source = (out / "test" if inner else out) / "model/weights"
    if link:
        link(source, source := tmp_path / "link")
    with pytest.raises(KohateError, match="also an input"):
        replace(new, identity={"text": "b"}).run(out, True, [None, ["", "\0", "x" * 5000, source], object()])
    assert set(visible(out).values()) == {"a"}


def test_inputs_may_lie_beside_the_result_but_not_among_its_folders(tmp_path):
    writing("a", *NESTED).run(tmp_path, True, [save(tmp_path / "data/comments.txt", "mine")])
    with pytest.raises(KohateError, match="also an input"):
        writing("b", *NESTED).run(tmp_path, True, [save(tmp_path / "model/comments.txt", "mine")])


def test_a_file_of_an_input_folder_is_an_input(tmp_path):
    os.link(save(tmp_path / "model/labels.csv", "mine"), tmp_path / "linked.csv")
    refuse_inputs([save(tmp_path / "other.csv", "old"), tmp_path / "model/new.csv"], [tmp_path / "model"])
    for name in ("model/labels.csv", "linked.csv"):
        with pytest.raises(KohateError, match="also an input"):
            refuse_inputs([tmp_path / name], [tmp_path / "model"])


def test_nothing_is_written_through_a_link(tmp_path):
    writing("a", *NESTED).run(out := tmp_path / "out", overwrite=False)
    (out / "model").symlink_to(shutil.move(out / "model", tmp_path / "deployed"))
    with pytest.raises(KohateError, match="Changed since"):
        writing("b", *NESTED).run(out, overwrite=True)
    assert set(visible(tmp_path / "deployed").values()) == {"a"}


def test_an_output_inside_a_model_is_no_part_of_that_model(tmp_path):
    writing("a").run(tmp_path, overwrite=False)
    before = digest_path(tmp_path)
    for text in "bc":
        writing(text).run(tmp_path / "onnx", True, [tmp_path])
    assert digest_path(tmp_path) == before


NAMES = st.sampled_from([*NESTED, "model/notes.txt"])
RUNS = st.tuples(st.sampled_from("ab"), st.sampled_from(["test", "other"]), st.booleans())
STEPS = st.lists(RUNS | st.tuples(st.sampled_from(["write", "delete"]), NAMES), max_size=8)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(STEPS)
def test_no_series_of_runs_loses_a_users_file_or_mixes_two_results(steps):
    with tempfile.TemporaryDirectory() as name:
        out, mine = Path(name), set()
        for first, second, *overwrite in steps:
            if first == "write":
                mine.add(second)
                save(out / second, "mine")
            elif first == "delete":
                mine.discard(second)
                (out / second).unlink(missing_ok=True)
            else:
                names, before = NESTED if first == "a" else NESTED[:2], visible(out)
                try:
                    writing(first, *names, command=second).run(out, *overwrite)
                except KohateError:
                    assert visible(out) == before
                else:
                    assert visible(out) == dict.fromkeys(names, first) | dict.fromkeys(mine, "mine")


@pytest.mark.parametrize("survived", range(12))
def test_a_crash_while_publishing_is_mended_by_repeating_the_command(tmp_path, monkeypatch, survived):
    writing("a", *NESTED).run(tmp_path, overwrite=False)
    calls = iter(range(survived))

    def mortal(method):
        def call(path, *arguments, **options):
            if path.exists() and not path.name.startswith(".draft-") and next(calls, None) is None:
                raise KeyboardInterrupt
            return method(path, *arguments, **options)

        return call

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, mortal(getattr(Path, name)))
        writing("b", *NESTED).run(tmp_path, overwrite=True)
    assert len(set(visible(tmp_path).values())) <= 1
    writing("b", *NESTED).run(tmp_path, overwrite=False)
    assert visible(tmp_path) == dict.fromkeys(NESTED, "b")


def test_the_old_result_outlives_a_failed_overwrite(tmp_path):
    writing("a").run(tmp_path, overwrite=False)
    with pytest.raises(RuntimeError):
        writing("b", fail=True).run(tmp_path, overwrite=True)
    assert visible(tmp_path) == {"result.txt": "a"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    outer = Stage("test", {"text": "a"}, lambda space: writing("a").run(tmp_path, overwrite=False))
    with pytest.raises(KohateError, match="Another kohate process"):
        outer.run(tmp_path, overwrite=False)


def test_files_without_digests_are_set_aside_and_never_deleted(tmp_path):
    for name in (*NESTED, "model/NOTES.txt"):
        save(tmp_path / name, "old")
    record = {"identity": {"stage": "test", "text": "a"}, "files": ["model", "report.html"], "result": {}}
    save(tmp_path / ".kohate/finished.json", json.dumps(record))
    with pytest.raises(KohateError, match=r"another version of kohate.*--overwrite"):
        writing("a", *NESTED).run(tmp_path, overwrite=False)
    writing("a", *NESTED).run(tmp_path, overwrite=True)
    assert visible(tmp_path) == dict.fromkeys(NESTED, "a") | {"model/NOTES.txt": "old"}
    (aside,) = tmp_path.glob(".kohate/replaced-*")
    assert visible(aside) == dict.fromkeys(NESTED, "old")


def test_the_code_digest_follows_source_and_bundled_data_but_not_bytecode(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "__file__", tmp_path / "kohate_core/storage/digests.py")
    monkeypatch.setattr(digests, "bundled", lambda name: tmp_path / "data")
    found = []
    for name in ("classifier/text/a.py", "data/checks/a.txt", "classifier/__pycache__/a.pyc"):
        save(tmp_path / name, "x")
        found.append(code_digest.__wrapped__())
    assert found[0] != found[1] == found[2]


@pytest.mark.parametrize("always_runs", [False, True])
def test_what_other_code_finished_is_not_current(tmp_path, upgrade, always_runs):
    around(tmp_path, writing("a"), always_runs=always_runs).run(tmp_path, overwrite=False)
    crashing = around(tmp_path, writing("a", fail=True), always_runs=always_runs)
    crashing.run(tmp_path, overwrite=False)
    upgrade()
    with pytest.raises(KohateError, match=r"another version of kohate.*--overwrite"):
        crashing.run(tmp_path, overwrite=False)
    with pytest.raises(RuntimeError, match="crash"):
        crashing.run(tmp_path, overwrite=True)


def test_what_other_code_began_goes_on_from_its_checkpoint(tmp_path, upgrade):
    with pytest.raises(RuntimeError):
        around(tmp_path, writing("a", fail=True)).run(tmp_path, False)
    upgrade()
    assert around(tmp_path, writing("a")).run(tmp_path, False)["test"]["resumed"]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    writing("a", *NESTED).run(tmp_path, overwrite=False)
    (tmp_path / "report.html").chmod(0o600)
    (tmp_path / "model").chmod(0o750)
    writing("b", *NESTED).run(tmp_path, overwrite=True)
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("report.html", "model")] == [0o600, 0o750]


@pytest.mark.parametrize("command", ["run", "train"])
def test_a_reader_gets_one_whole_model_while_it_is_replaced_again_and_again(tmp_path, command):
    home = tmp_path / "model" if command == "run" else tmp_path
    files = ["kohate.json", "weights", "teacher/kohate.json", "teacher/weights"]
    names = [(home / name).relative_to(tmp_path).as_posix() for name in files]
    writing("first", *names, command=command).run(tmp_path, False)
    stages = [writing(str(number), *names, command=command) for number in range(30)]
    writer = threading.Thread(target=lambda: [each.run(tmp_path, True) for each in stages])
    writer.start()
    seen = []
    while writer.is_alive():
        seen.append(read_whole(home, lambda: {(home / name).read_text() for name in files}))
    assert {len(texts) for texts in seen} == {1} and len(set.union(*seen)) > 1


def test_a_read_that_a_publication_overlaps_is_repeated(tmp_path):
    writing("a", *NESTED).run(tmp_path, overwrite=False)

    def read():
        first = (tmp_path / "model/kohate.json").read_text()
        writing("b", *NESTED).run(tmp_path, overwrite=True)
        return first, (tmp_path / "model/weights").read_text()

    assert read_whole(tmp_path / "model", read) == ("b", "b")


def test_a_reader_does_not_wait_for_ever_on_a_command_that_was_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "PUBLISHING_SECONDS", 0.05)
    save(tmp_path / ".kohate/publishing.json", "{}")
    with pytest.raises(FileNotFoundError):
        read_whole(tmp_path, (tmp_path / "kohate.json").read_text)


@pytest.mark.parametrize(("command", "home"), [("run", "model/"), ("train", "")])
def test_the_replaced_model_is_kept_without_nesting_and_without_the_users_files(tmp_path, command, home):
    def publish(text, **identity):
        stage = writing(text, f"{home}kohate.json", f"{home}{text}.bin", command=command)
        replace(stage, identity={"text": text, **identity}).run(tmp_path, overwrite=True)

    publish("a")
    assert not (tmp_path / "previous").exists()
    save(tmp_path / home / "labels.csv", "mine")
    publish("b")
    save(tmp_path / "previous/notes.txt", "mine")
    publish("c")
    publish("c", report="another, of the same model")
    assert visible(tmp_path / "previous") == {"kohate.json": "b", "b.bin": "b", "notes.txt": "mine"}
    assert [path.name for path in digests.contents(tmp_path / home)] == ["c.bin", "kohate.json", "labels.csv"]
    save(tmp_path / "previous/kohate.json", "edited")
    before = visible(tmp_path)
    with pytest.raises(KohateError, match=r"Changed since.*previous.kohate\.json"):
        publish("d")
    assert visible(tmp_path) == before


def test_a_users_own_copy_named_previous_is_refused_before_any_work(tmp_path):
    writing("a", *NESTED, command="run").run(tmp_path, overwrite=False)
    shutil.copytree(tmp_path / "model", tmp_path / "previous")
    with pytest.raises(KohateError, match=r"did not write: .*previous"):
        writing("b", *NESTED, fail=True, command="run").run(tmp_path, overwrite=True)


def write_file(out, text, overwrite=True, meanwhile=lambda: None, command="test"):
    with output_file(out, command, overwrite, []) as draft:
        draft.write_text(text)
        meanwhile()


def test_a_single_file_is_replaced_only_on_request_and_while_it_is_unchanged(tmp_path):
    write_file(out := tmp_path / "out.csv", "a")
    with pytest.raises(KohateError, match="--overwrite"):
        write_file(out, "b", overwrite=False)
    with pytest.raises(KohateError, match="work of `kohate test`"):
        write_file(out, "b", command="other")
    out.chmod(0o600)
    write_file(out, "b")
    assert visible(tmp_path) == {"out.csv": "b"} and out.stat().st_mode & 0o777 == 0o600
    with pytest.raises(KohateError, match="did not write"):
        write_file(out, "c", meanwhile=lambda: save(out, "mine"))
    for overwrite in (False, True):
        with pytest.raises(KohateError, match="Changed since"):
            write_file(out, "c", overwrite)
    assert visible(tmp_path) == {"out.csv": "mine"}


def test_a_file_with_no_record_is_kept_beside_its_replacement(tmp_path):
    save(tmp_path / "out.csv.bak", "older")
    save(tmp_path / "out.csv", "mine").chmod(0o600)
    save(tmp_path / "empty.csv", "")
    for name in ("out.csv", "out.csv", "empty.csv"):
        write_file(tmp_path / name, "a")
    assert visible(tmp_path) == {
        "out.csv": "a",
        "out.csv.bak": "older",
        "out.csv.bak2": "mine",
        "empty.csv": "a",
    }
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_that_appears_meanwhile_stays_and_a_second_writer_is_refused(tmp_path, overwrite):
    out = tmp_path / "out.csv"
    with pytest.raises(KohateError, match="Another kohate process"):
        write_file(out, "a", overwrite, lambda: write_file(out, "b"))
    with pytest.raises(KohateError, match="did not write"):
        write_file(out, "a", overwrite, lambda: save(out, "mine"))
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "mine"


def test_a_file_cannot_be_written_at_a_folder_or_below_a_file(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for out, message in [
        ("folder.csv", "is a folder"),
        (save(tmp_path / "a", "") / "b.csv", "not a writable"),
    ]:
        with pytest.raises(KohateError, match=message):
            write_file(tmp_path / out, "a")


def test_a_stage_of_one_file_resumes_and_is_then_up_to_date(tmp_path, upgrade):
    out = tmp_path / "result.txt"
    with pytest.raises(RuntimeError):
        writing("a", fail=True).write_file(out, overwrite=False)
    with pytest.raises(KohateError, match="other data or settings"):
        writing("b").write_file(out, overwrite=False)
    assert writing("a").write_file(out, overwrite=False)["resumed"]
    writing("a", fail=True).write_file(out, overwrite=False)
    assert visible(tmp_path) == {"result.txt": "a"}
    upgrade()
    with pytest.raises(KohateError, match="another version of kohate"):
        writing("a").write_file(out, overwrite=False)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["user", "delete", "plain", "overwrite"]), max_size=8))
def test_no_series_of_commands_loses_what_a_user_put_in_a_single_file(steps):
    with tempfile.TemporaryDirectory() as name:
        out, mine = Path(name, "out.csv"), set()
        for number, step in enumerate(steps):
            if step in ("user", "delete"):
                mine.discard(visible(out.parent).get(out.name))
                out.unlink(missing_ok=True)
            if step == "user":
                mine.add(save(out, f"mine {number}").read_text())
            elif step != "delete":
                with suppress(KohateError):
                    write_file(out, "result", step == "overwrite")
            assert mine <= set(visible(out.parent).values())
