"""Input past a stated limit is refused within a cap on memory and on CPU time."""

import gzip
import json
import resource
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

from kohate_core.corpus import limits
from tests.support import command, environment, write_csv

MOST_BYTES, MOST_CPU_SECONDS = 1_500_000_000, 20
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's whole heap")


def long_text(folder):
    return write_csv(folder / "in.csv", [("가" * (limits.TEXT_CHARACTERS + 1), "bad")])


def line_of_two_gigabytes(folder):
    member = gzip.compress(b"a" * 20_000_000)
    (folder / "in.txt.gz").write_bytes(member * 100)
    return folder / "in.txt.gz"


def many_columns(folder):
    header = ["text", *(f"c{number}" for number in range(limits.COLUMNS))]
    return write_csv(folder / "in.csv", [["댓글"] * len(header)] * 50, header)


def a_new_key_in_each_row(folder):
    rows = (json.dumps({"text": "a", f"c{number}": 1}) for number in range(200_000))
    (folder / "in.jsonl").write_text("\n".join(rows))
    return folder / "in.jsonl"


def many_classes(folder):
    return write_csv(folder / "in.csv", [(f"댓글 {number}", f"id{number}") for number in range(200_000)])


def stray_cell(folder):
    with xlsxwriter.Workbook(folder / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "댓글"])
        sheet.write(1_000_000, 16_000, "x")
    return folder / "in.xlsx"


def swollen_workbook(folder):
    with (
        zipfile.ZipFile(stray_cell(folder), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet2.xml", "w") as part,
    ):
        for _ in range(101):
            part.write(b" " * (limits.WORKBOOK_BYTES // 100))
    return folder / "in.xlsx"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (long_text, "100,000"),
        (line_of_two_gigabytes, "2,000,000"),
        (many_columns, "2,000"),
        (a_new_key_in_each_row, "2,000"),
        (many_classes, "limit is 50"),
        (stray_cell, "20,000,000"),
        (swollen_workbook, "500 MB"),
    ],
)
def test_input_past_a_limit_is_refused_within_the_caps(tmp_path, make, limit):
    arguments = "train", "--train", make(tmp_path), "--classifier", "linear", "--out", tmp_path / "out"
    # Each thread's stack and heap count towards the cap, and their number would follow the machine.
    env = environment(OPENBLAS_NUM_THREADS="1", ARROW_DEFAULT_MEMORY_POOL="system")
    done = subprocess.run(command(*arguments), env=env, preexec_fn=cap, capture_output=True, encoding="utf-8")
    assert done.returncode == 2 and limit in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert not (tmp_path / "out").exists()
