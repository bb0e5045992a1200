import json
import subprocess
import sys
from functools import wraps
from inspect import signature

import pytest

import kohate
from kohate.cli import commands
from kohate.config import Config
from kohate_core.settings import as_markdown
from tests.support import (
    COMMENTS,
    LABELLED,
    QUICK,
    ROOT,
    TEST,
    UNLABELED,
    kohate_process,
    read_csv,
    read_jsonl,
    set_flags,
    write_csv,
)

LOOSE = set_flags({"augment.min_probability": 0})


def imported_by(*arguments):
    code = "import atexit, sys, kohate.cli; atexit.register(lambda: print(*sys.modules)); kohate.cli.main()"
    output = subprocess.check_output([sys.executable, "-c", code, *arguments], cwd=ROOT, encoding="utf-8")
    return set(output.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not {"torch", "numpy", "pydantic", "pyarrow"} & imported_by("--help")


def test_one_comment_needs_no_library_for_tables_or_training():
    assert not {"torch", "pyarrow", "pandas", "scipy"} & imported_by("predict", "starter", "안녕하세요")


@pytest.mark.parametrize("command", [each.__name__ for each in commands.TRAINING + commands.OTHERS])
def test_every_parameter_of_a_python_function_is_on_the_command_line(cli, command):
    code, shown, _ = cli(command, "--help")
    keywords = [
        f"--{name.replace('_', '-')}"
        for name, parameter in signature(getattr(kohate, command)).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    ]
    assert code == 0 and set(keywords) <= set(shown.split())


@pytest.mark.parametrize(("command", "resumes"), [("predict", False), ("mlm", True)])
def test_ctrl_c_says_that_work_is_kept_only_where_it_is(tmp_path, monkeypatch, cli, command, resumes):
    @wraps(getattr(kohate, command))
    def interrupted(**given):
        raise KeyboardInterrupt

    monkeypatch.setitem(vars(kohate), command, interrupted)
    code, _, error = cli(command, "starter", UNLABELED, "--out", tmp_path / "out.csv")
    assert code == 130 and "Interrupted." in error and ("is kept" in error) == resumes


def test_the_settings_page_is_current():
    assert as_markdown(Config()) in (ROOT / "docs/settings.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "mixtext.alhpa=1"], "Did you mean 'mixtext.alpha'"),
        (["--set", "mixtext.alpha=-1"], "greater than or equal to 0"),
        (["--set", "mixtext.alpha"], "key=value"),
        (["--recipe", "ofline"], "Did you mean 'offline'"),
        (["--text-column", "body"], "'body'"),
        (["--method", "tmix"], "no layers to mix"),
        (["--test", LABELLED], "test text are removed"),
    ],
)
def test_a_users_slip_gets_one_message(tmp_path, cli, flags, message):
    code, _, error = cli(
        "train", "--train", LABELLED, "--classifier", "linear", "--out", tmp_path / "out", *flags
    )
    assert code == 2 and message in error and not (tmp_path / "out").exists()


def test_predict_keeps_every_row_and_column_in_order(tmp_path, trained, cli):
    rows = [(7, "닥쳐 멍청아"), (8, ""), (9, "닥쳐 멍청아"), (10, "잘 봤습니다")]
    source = write_csv(tmp_path / "in.csv", rows, ("번호", "댓글"))
    assert cli("predict", trained("linear"), source, "--out", tmp_path / "out.jsonl")[0] == 0
    found = read_jsonl(tmp_path / "out.jsonl")
    assert [(int(row["번호"]), row["댓글"]) for row in found] == rows
    assert all(row["prediction"] == max(row["scores"], key=row["scores"].get) for row in found)


def test_outputs_are_not_overwritten(tmp_path, trained, tiny, cli):
    source, taken = write_csv(tmp_path / "in.csv", [("좋아요", "clean")]), tmp_path / "taken.csv"
    taken.write_text("mine")
    for start in (["predict", trained("linear"), source], ["augment", source, "--model", tiny("bert")]):
        assert "--overwrite" in cli(*start, "--out", taken)[2]
        assert "also an input" in cli(*start, "--out", source, "--overwrite")[2]
    assert (
        "also an input"
        in cli("mlm", source, "--model", tiny("bert"), "--out", tiny("bert"), "--overwrite")[2]
    )
    assert taken.read_text() == "mine" and read_csv(source) == [{"text": "좋아요", "label": "clean"}]


def test_augment_reads_standard_input_and_writes_standard_output(tiny):
    done = kohate_process(
        "augment", "-", "--model", tiny("bert"), *LOOSE, stdin="\n".join(COMMENTS[:5]).encode(), LC_ALL="C"
    )
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["source_row"] for row in rows] == sorted([*range(5)] * 2) and any(
        row["edits"] for row in rows
    )


def test_augment_shows_the_edits_of_a_comment_but_not_of_a_missing_file(tiny, cli):
    code, shown, _ = cli("augment", "오늘 경기 [bold]최고", "--model", tiny("bert"), *LOOSE)
    assert code == 0 and "→" in shown and "view 1" in shown
    assert cli("augment", "comments.csv", "--model", tiny("bert"))[0] == 2


def test_the_augmentation_report_counts_and_escapes(tmp_path, tiny, cli):
    rows = [(f"{row['text']} <script>", row["label"]) for row in read_csv(LABELLED)]
    files = (
        write_csv(tmp_path / "in.csv", rows),
        "--out",
        tmp_path / "out.jsonl",
        "--report",
        tmp_path / "report.html",
    )
    assert cli("augment", *files, "--model", tiny("bert"), *LOOSE)[0] == 0
    page, changed = (
        (tmp_path / "report.html").read_text(encoding="utf-8"),
        sum(bool(r["edits"]) for r in read_jsonl(files[2])),
    )
    assert (
        f"{changed} of {2 * len(rows)}" in page
        and "Model-judged" in page
        and "<mark>" in page
        and "<script" not in page
    )


def test_evaluate_fails_on_a_gate_and_compares_two_models(tmp_path, trained, cli):
    start = "evaluate", trained("textcnn"), TEST, "--against", trained("linear")
    assert cli(*start, "--out", tmp_path / "a")[0] == 0
    assert cli(*start, "--out", tmp_path / "b", "--set", "report.min_macro_f1=1")[0] == 1
    assert list(json.loads((tmp_path / "a/metrics.json").read_text(encoding="utf-8"))["others"]) == [
        str(trained("linear"))
    ]


def test_calibrate_refits_thresholds_on_unseen_rows_only(tmp_path, trained, cli):
    policy = kohate.calibrate(trained("linear"), LABELLED, tmp_path / "a")
    assert (
        policy["validation_rows"]
        == kohate.Classifier.load(trained("linear")).record["data"]["validation rows"]
    )
    assert (
        cli(
            "calibrate", trained("linear"), TEST, "--out", tmp_path / "b", "--set", "decisions.abuse_rate=0.3"
        )[0]
        == 0
    )
    model = kohate.Classifier.load(tmp_path / "b")
    assert model.policy.settings.abuse_rate == 0.3 and {p.action for p in model.predict(COMMENTS)} >= {
        "allow",
        "review",
    }


def test_suggest_writes_a_workbook_that_train_reads_back(tmp_path, trained, cli):
    import openpyxl

    wrong = ("닥쳐 멍청아 꺼져라 한심한 놈아", "clean")
    rows = [*(tuple(row.values()) for row in read_csv(LABELLED)), wrong]
    pool = write_csv(
        tmp_path / "pool.csv", [(text,) for text in (*COMMENTS, *COMMENTS, rows[0][0])], ("text",)
    )
    files = (
        "--train",
        write_csv(tmp_path / "train.csv", rows, ("댓글", "라벨")),
        "--unlabeled",
        pool,
        "--out",
        tmp_path / "next.xlsx",
    )
    assert cli("suggest", trained("linear"), *files, "--count", 20)[0] == 0
    book = openpyxl.load_workbook(tmp_path / "next.xlsx")
    written = list(book.active.values)[1:]
    assert len({row[0] for row in written[:20]} & set(COMMENTS)) == 20
    assert written[20] == (*wrong, "check: may be bad") and sorted(row[:2] for row in written[20:]) == sorted(
        rows
    )
    for row in range(2, 17):
        book.active.cell(row, 2, "clean")
    book.save(tmp_path / "next.xlsx")
    _, _, log = cli(
        "train", "--train", tmp_path / "next.xlsx", "--classifier", "linear", "--out", tmp_path / "model"
    )
    assert f"labelled rows read: {len(rows) + 15}" in log and "used as unlabeled text: 5" in log


def test_inspect_and_neighbours(tmp_path, tiny, cli):
    code, shown, _ = cli("data", "inspect", LABELLED, "--model", tiny("bert"))
    assert code == 0 and str(len(read_csv(LABELLED))) in shown and "nknown" in shown
    assert cli("embed", UNLABELED, "--out", tmp_path, *set_flags(QUICK))[0] == 0
    assert len(cli("neighbours", tmp_path, "멍청", "--count", 3)[1].splitlines()) == 3
    assert len(cli("analogy", tmp_path, "경기", "오늘", "영화", "--count", 2)[1].splitlines()) == 2
