import csv
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kohate_core.corpus import DataSettings, add_columns, limits, read_table, write_table
from kohate_core.corpus.files import FORMATS
from kohate_core.errors import KohateError

DEFAULT = DataSettings()
AWKWARD = ["=1+1", "@여러분", "+82", "-_-", "-'", "'-'", "'=1", "\t=1", "<script>…", "50% & _x_", "<r>&</r>"]
AWKWARD += ['A/S "최악", 1/10점', "두\n줄\r\n셋\r", "가\u2028나\x85다", " 007 ", "NA", "_x000D_", "a\t1\nb"]

pieces = st.sampled_from([*"\"',;|\t\n\r =-@\\가ㅋ1\u2028\ufeff", "text", "댓글", "\u1100\u1161", "🫠"])
cells = st.lists(pieces | st.characters(min_codepoint=1, codec="utf-8"), max_size=6).map("".join)


@pytest.mark.parametrize("extension", [*FORMATS, "csv.gz", "parquet.gz", "xlsx.gz"])
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=6), width=st.sampled_from([1, 2]))
@example(rows=[(text, text) for text in AWKWARD], width=2)
@example(rows=[("a\t1\nb", "0"), ("", ""), ("", "1")], width=2)
@example(rows=[("", ""), (" ", ""), ("댓글,라벨", ""), ("text;label", "")], width=1)
def test_exact_round_trip(tmp_path_factory, extension, rows, width):
    # One column in .txt is plain lines, and a sheet cannot tell an empty row from none.
    names = ["text", "note"][: 2 if extension == "txt" else width]
    written = [dict(zip(names, row, strict=False)) for row in rows]
    written = [row for row in written if any(row.values()) or "xlsx" not in extension] or [{"text": "가"}]
    path = tmp_path_factory.getbasetemp() / f"round-trip.{extension}"
    table = pa.Table.from_pylist(written)
    write_table(path, [table[:1], table[1:]], DEFAULT)
    assert read_table(path, DEFAULT).arrow.to_pylist() == written


def test_plain_text_holds_one_text_a_line(tmp_path):
    write_table(tmp_path / "a.txt", [pa.table({"text": ["=가\u2028", ""]})], DEFAULT)
    assert (tmp_path / "a.txt").read_bytes().decode() == "=가\u2028\n\n"
    with pytest.raises(KohateError, match="line break"):
        write_table(tmp_path / "a.txt", [pa.table({"text": ["두\n줄"]})], DEFAULT)


def test_spreadsheets_run_nothing_and_other_formats_are_untouched(tmp_path):
    for extension in FORMATS:
        table = pa.table({"text": AWKWARD, "=score": [-0.5] * len(AWKWARD)})
        write_table(tmp_path / f"a.{extension}", [table], DEFAULT)
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbftext,'=score\r\n'=1+1,-0.5\r\n")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not any(row[0].startswith(tuple("=+-@\t\r")) for row in csv.reader(file))
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (sheet["A2"].value, sheet["B2"].value) == ("=1+1", -0.5)
    lines = (tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["text"] for line in lines] == AWKWARD
    assert pq.read_table(tmp_path / "a.parquet")["text"].to_pylist() == AWKWARD


@pytest.mark.parametrize("extension", FORMATS)
def test_nested_cells_are_json(tmp_path, extension):
    nested = {"edits": [{"start": 0, "new": "나"}], "scores": {"bad": 0.25}, "prediction": ["욕설"]}
    path = tmp_path / f"a.{extension}"
    write_table(path, [pa.Table.from_pylist([{"text": "가", "id": 2**60 + 1, **nested}])], DEFAULT)
    (row,) = read_table(path, DEFAULT).arrow.to_pylist()
    parse = (lambda cell: cell) if extension in ("jsonl", "parquet") else json.loads
    assert {key: parse(row[key]) for key in nested} == nested
    assert parse(row["id"]) == 2**60 + 1


@pytest.mark.parametrize("extension", FORMATS)
def test_zero_rows(tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    write_table(path, [], DEFAULT)
    assert path.exists()
    write_table(path, [pa.table({"text": ["가"], "label": ["1"]})[:0]], DEFAULT)
    if extension == "jsonl":
        assert path.read_bytes() == b""
    else:
        assert read_table(path, DEFAULT).arrow.to_pydict() == {"text": [], "label": []}


@pytest.mark.parametrize("extension", FORMATS)
def test_a_failed_write_keeps_the_old_file(tmp_path, extension):
    def batches():
        yield pa.table({"text": ["가"]})
        raise KeyboardInterrupt

    path = tmp_path / f"a.{extension}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, batches(), DEFAULT)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_workbook_refuses_what_it_would_cut_off(tmp_path, monkeypatch):
    with pytest.raises(KohateError, match="32,767"):
        write_table(tmp_path / "a.xlsx", [pa.table({"text": ["가" * 32_768]})], DEFAULT)
    monkeypatch.setattr(limits, "SHEET_ROWS", 3)
    with pytest.raises(KohateError, match="3 rows at most"):
        write_table(tmp_path / "a.xlsx", [pa.table({"text": ["가"] * 3})], DEFAULT)


def test_a_format_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(KohateError, match=r"\.jsonl"):
        write_table(tmp_path / "b.json", [], DEFAULT)


def test_added_columns_displace_nothing():
    batch = pa.table({"prediction": ["second"], "input_prediction": ["first"]})
    assert add_columns(batch, {"prediction": pa.array(["third"])}).to_pylist() == [
        {"input_input_prediction": "second", "input_prediction": "first", "prediction": "third"}
    ]
