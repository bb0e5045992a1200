import pytest

from kohate import KohateError
from kohate_core.storage.stage import Stage


def writing(text, name="result.txt", fail=False):
    def produce(space):
        (space.draft / name).write_text(text)
        if fail:
            raise RuntimeError("crash")
        return {"text": text}

    return Stage("test", {"text": text}, produce)


def test_a_finished_stage_is_not_repeated_unless_its_files_are_gone(tmp_path):
    writing("a").run(tmp_path, overwrite=False)
    assert writing("a", fail=True).run(tmp_path, overwrite=False)["text"] == "a"
    (tmp_path / "result.txt").unlink()
    writing("a").run(tmp_path, overwrite=False)
    assert (tmp_path / "result.txt").read_text() == "a"


def test_t14_other_settings_need_overwrite_and_nothing_is_mixed(tmp_path):
    writing("a", "old.txt").run(tmp_path, overwrite=False)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(KohateError, match=r"other data or settings \(text\).*--overwrite"):
        writing("b").run(tmp_path, overwrite=False)
    writing("b").run(tmp_path, overwrite=True)
    assert sorted(path.name for path in tmp_path.glob("*.txt")) == ["notes.txt", "result.txt"]


def test_t14_a_folder_of_the_users_is_refused(tmp_path):
    (tmp_path / "result.txt").write_text("mine")
    with pytest.raises(KohateError, match="not empty"):
        writing("a").run(tmp_path, overwrite=False)
    assert (tmp_path / "result.txt").read_text() == "mine"


def test_the_old_result_outlives_a_failed_overwrite(tmp_path):
    writing("a").run(tmp_path, overwrite=False)
    with pytest.raises(RuntimeError):
        writing("b", fail=True).run(tmp_path, overwrite=True)
    assert (tmp_path / "result.txt").read_text() == "a"


def test_two_runs_cannot_share_a_folder(tmp_path):
    outer = Stage("test", {"text": "a"}, lambda space: writing("a").run(tmp_path, overwrite=False))
    with pytest.raises(KohateError, match="Another kohate process"):
        outer.run(tmp_path, overwrite=False)
