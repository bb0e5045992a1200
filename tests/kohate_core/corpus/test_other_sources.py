import datetime
import os
import subprocess
import sys
import zipfile

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from kohate_core.corpus import DataSettings, Texts, limits, read_labels, read_table
from kohate_core.errors import KohateError

DEFAULT = DataSettings()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_as_people_keep_it(tmp_path):
    day = datetime.date(2024, 3, 1)
    rows = [
        [],
        [None, "3월 모음"],
        [None, " Text ", "label", "날짜"],
        [None, 18, 1.0, day],
        [],
        [None, "007", 0],
    ]
    table = read_table(workbook(tmp_path / "a.xlsx", notes=[["읽어 보세요"]], data=rows), DEFAULT)
    assert table.arrow.to_pydict() == {"Text": ["18", "007"], "label": ["1", "0"], "날짜": ["2024-03-01", ""]}


def test_comments_that_became_formulas_are_reported(tmp_path, caplog):
    rows = [["text", "label"], ["=ㅋㅋ", 0], ["#NAME?", 0], ["가", 1]]
    assert list(read_table(workbook(tmp_path / "a.xlsx", data=rows), DEFAULT).texts) == ["", "", "가"]
    assert "2 cell(s) hold an error or a formula" in caplog.text


def test_two_sheets_of_comments_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", march=[["text"], ["가"]], april=[["text"], ["나"]])
    with pytest.raises(KohateError, match=r"'march', 'april'.*data.sheet"):
        read_table(path, DEFAULT)
    with pytest.raises(KohateError, match="Did you mean 'april'"):
        read_table(path, DataSettings(sheet="apri"))
    assert list(read_table(path, DataSettings(sheet="april")).texts) == ["나"]


def test_oversized_workbooks_are_refused_before_loading(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["Z1000000"] = "text", "stray"
    book.save(tmp_path / "sparse.xlsx")
    with pytest.raises(KohateError, match="stray cells"):
        read_table(tmp_path / "sparse.xlsx", DEFAULT)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 1_000_001)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1_000_000)
    with pytest.raises(KohateError, match="over 1 MB"):
        read_table(tmp_path / "big.xlsx", DEFAULT)


def test_data_sets_keep_their_class_names_and_row_order(tmp_path, monkeypatch):
    dataset = datasets.Dataset.from_dict({"text": ["가", "나", "다"], "label": [0, 1, -1]})
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["clean", "bad"])).select([2, 1, 0])
    dataset.save_to_disk(tmp_path / "saved")
    dataset.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(
        datasets, "load_dataset", lambda name, split: {("me/set", "dev"): dataset}[name, split]
    )
    for source in (dataset, tmp_path / "saved", tmp_path / "a.parquet", "hf://me/set:dev"):
        table = read_table(source, DEFAULT)
        assert table.arrow.to_pydict() == {"text": ["다", "나", "가"], "label": [None, "bad", "clean"]}
    with pytest.raises(KohateError, match="Cannot load the data set 'me/other'"):
        read_table("hf://me/other", DEFAULT)
    with pytest.raises(KohateError, match="splits train, test"):
        read_table(datasets.DatasetDict(train=dataset, test=dataset), DEFAULT)


def test_lists_of_class_numbers_become_names():
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.List(datasets.ClassLabel(names=["욕설", "연령"]))
    )
    dataset = datasets.Dataset.from_dict({"text": ["가", "나"], "label": [[1, 0], []]}, features)
    assert read_table(dataset, DEFAULT).arrow["label"].to_pylist() == [["연령", "욕설"], []]


def test_data_frames_with_gaps_and_mixed_cells():
    table = read_table(pd.DataFrame({"댓글": ["가", 18, None], "라벨": [1, None, 0]}), DEFAULT)
    labelled = read_labels(table, DEFAULT)
    assert list(table.texts) == ["가", "18", ""]
    assert (labelled.space.names, labelled.rows.tolist()) == (("0", "1"), [0, 2])


def test_lists_of_texts():
    assert list(read_table(["가", ""], DataSettings(text_column="body")).texts) == ["가", ""]
    assert read_table([], DEFAULT).texts.lengths().tolist() == []
    with pytest.raises(KohateError, match="Item 1 of the texts is None"):
        read_table(["가", None], DEFAULT)


def test_wrong_paths(tmp_path):
    (tmp_path / "a.dat").write_text("text,label\na,1\n")
    for name, message in [("b.csv", "no file"), ("", "is a folder"), ("a.dat", "input_format")]:
        with pytest.raises(KohateError, match=message):
            read_table(tmp_path / name, DEFAULT)
    assert read_table(tmp_path / "a.dat", DataSettings(input_format="csv")).columns == ["text", "label"]


def test_texts_act_as_a_list_and_stay_out_of_memory():
    plain = [f"댓글 {index}" for index in range(9000)]
    before = pa.total_allocated_bytes()
    texts = read_table(plain, DEFAULT).texts
    assert pa.total_allocated_bytes() - before < 10_000
    assert list(texts) == plain
    for index in (0, 4095, 4096, -1, slice(4000, 4200), slice(None, None, -700), slice(9, 3)):
        assert texts[index] == plain[index]
    assert texts.take([8192, 1]) == [plain[8192], plain[1]]
    assert texts.lengths().tolist() == list(map(len, plain))
    with pytest.raises(IndexError):
        texts[9000]


def test_digests_follow_the_cells_alone(read):
    digest = read("a.csv", "text,label\n가,1\n나,\n").digest
    assert read("b.jsonl", '{"text": "가", "label": 1}\n{"text": "나"}\n').digest == digest
    assert read("a.csv", "text,label\n가,\n나,1\n").digest != digest
    assert Texts.of(["가나", "다"]).digest != Texts.of(["가", "나다"]).digest
    assert Texts(pa.chunked_array([["가"], ["나"]])).digest == Texts.of(["가", "나"]).digest


def test_settings_load_nothing_heavy_and_reading_leaves_nothing_behind(tmp_path):
    script = (
        "import sys, kohate_core.corpus as corpus; assert not {'pyarrow', 'numpy'} & set(sys.modules);"
        "table = corpus.read_table(['a'], corpus.DataSettings())"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
