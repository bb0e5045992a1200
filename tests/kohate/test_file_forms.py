"""Files as people save them, through every command that reads one."""

import unicodedata

import pytest
import xlsxwriter

from tests.support import LABELLED, QUICK, read_csv, read_jsonl, set_flags, write_csv

AWKWARD = [
    "똠양꿍 맛집",
    '"진짜 별로다',
    'A/S "최악", 1/10점',
    "줄\n바꿈",
    "문단\u2028기호",
    "=1+1",
    "@여러분",
    "007",
    "NA",
]
ROWS = [*(tuple(row.values()) for row in read_csv(LABELLED)[::4]), *((text, "clean") for text in AWKWARD)]
# Those that CP949 can hold.
ROWS = [row for row in ROWS if row[0].encode("cp949", "ignore").decode("cp949") == row[0]]


def quoted(cell, separator):
    return (
        f'"{cell.replace(chr(34), chr(34) * 2)}"'
        if any(mark in cell for mark in (separator, '"', "\n"))
        else cell
    )


def delimited(rows, separator=",", header=("text", "label")):
    return "".join(
        separator.join(quoted(cell, separator) for cell in row) + "\r\n" for row in (header, *rows)
    )


def workbook(path):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("댓글 내보내기",), (), ("댓글", "라벨"), *ROWS]):
            sheet.write_row(number, 0, row)


SPELT = [
    (text, (label, label.upper(), f"{label} ", label)[number % 4])
    for number, (text, label) in enumerate(ROWS)
]
FORMS = {
    "bom.csv": lambda path: path.write_bytes(delimited(ROWS).encode("utf-8-sig")),
    "cp949.csv": lambda path: path.write_bytes(delimited(ROWS).encode("cp949")),
    "utf16.txt": lambda path: path.write_bytes(delimited(ROWS, "\t").encode("utf-16")),
    "untidy.csv": lambda path: path.write_bytes(
        ("내보내기\r\n\r\n" + delimited(SPELT, ";", (" Text ", "Label")) + ";\r\n").encode()
    ),
    "export.xlsx": workbook,
}
BAD = {
    "unnamed.csv": (b"label,title,body\nbad,a,b\n", "--text-column"),
    "ragged.csv": ("text,label\n좋다,clean\n하나,둘,bad\n".encode(), "line 3"),
    "binary.csv": (bytes(range(256)) * 40, "binary.csv"),
    "empty.csv": (b"", "empty"),
    "huge.txt": (b"a" * 50_000_000, "limit"),
}
COMMANDS = (
    "train",
    "run",
    "mlm",
    "embed",
    "augment",
    "predict",
    "evaluate",
    "calibrate",
    "suggest",
    "inspect",
)


@pytest.fixture
def through(cli, tiny, trained):
    """Run a command on a file. Returns its exit code, its messages, and what it made."""

    def run(name, file, out):
        model, rows = trained("linear"), out.with_suffix(".jsonl")
        linear = "--set", "train.classifier=linear"
        arguments, product = {
            "train": (["train", "--train", file, *linear, "--out", out], out / "weights.safetensors"),
            "run": (["run", "--train", file, *linear, "--out", out], out / "model/weights.safetensors"),
            "mlm": (["mlm", file, "--model", tiny("bert"), "--out", out], out / "model.safetensors"),
            "embed": (["embed", file, "--out", out], out / "vectors.safetensors"),
            "augment": (
                [
                    "augment",
                    file,
                    "--model",
                    tiny("bert"),
                    "--set",
                    "augment.min_probability=0",
                    "--out",
                    rows,
                ],
                "edits",
            ),
            "predict": (["predict", model, file, "--out", rows], "scores"),
            "evaluate": (["evaluate", model, file, "--out", out], out / "metrics.json"),
            "calibrate": (["calibrate", model, file, "--out", out], out / "kohate.json"),
            "suggest": (["suggest", model, "--train", file, "--out", rows], "to_do"),
            "inspect": (["data", "inspect", file, "--model", tiny("bert")], None),
        }[name]
        settings = QUICK if name in ("train", "run", "mlm", "embed") else {}
        settings = settings | ({"report.checks": False} if name in ("run", "evaluate") else {})
        code, shown, log = cli(*arguments, *set_flags(settings))
        if code or product is None:
            return (
                code,
                log,
                [
                    line
                    for line in shown.splitlines()
                    if line.strip().startswith(("Characters", "Classes", "Unknown", "Labelled"))
                ],
            )
        return (
            code,
            log,
            [row[product] for row in read_jsonl(rows)] if isinstance(product, str) else product.read_bytes(),
        )

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_every_form_gives_the_clean_files_result(tmp_path, through, name):
    code, _, expected = through(name, write_csv(tmp_path / "clean.csv", ROWS), tmp_path / "clean-out")
    assert code == 0 and expected
    for number, (form, write) in enumerate(FORMS.items()):
        write(tmp_path / form)
        code, log, made = through(name, tmp_path / form, tmp_path / f"out{number}")
        assert code == 0 and made == expected, (form, log)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_bad_file_gets_a_message_and_no_output(tmp_path, through, name):
    for form, (content, message) in BAD.items():
        (tmp_path / form).write_bytes(content)
        code, log, _ = through(name, tmp_path / form, tmp_path / "out")
        assert code == 2 and message in log and not any(tmp_path.glob("out*")), (form, log)


def test_nfd_rows_count_as_duplicates(tmp_path, through):
    file = write_csv(tmp_path / "in.csv", [*ROWS, (unicodedata.normalize("NFD", ROWS[0][0]), ROWS[0][1])])
    assert "labelled rows dropped as duplicate: 1;" in through("train", file, tmp_path / "out")[1]


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "parquet", "jsonl.gz"])
def test_awkward_text_comes_back_exactly(tmp_path, cli, trained, extension):
    source, middle = (
        write_csv(tmp_path / "in.csv", [(text,) for text in AWKWARD], ("text",)),
        tmp_path / f"a.{extension}",
    )
    cli("predict", trained("linear"), source, "--out", middle)
    cli("predict", trained("linear"), middle, "--out", tmp_path / "b.jsonl")
    assert [row["text"] for row in read_jsonl(tmp_path / "b.jsonl")] == AWKWARD
