"""What annotation tools, old spreadsheets and scripts really write."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest

from kohate_core.corpus import DataSettings, limits, read_table
from kohate_core.errors import KohateError

ROWS = [{"text": "똠양꿍 맛집", "label": "clean"}, {"text": "별로, 진짜", "label": "bad"}]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        "\ufeff\n" + json.dumps(ROWS, indent=1, ensure_ascii=False),
        json.dumps({"version": 1, "classes": ["bad"], "data": ROWS}, indent=1),
        "\n".join(map(json.dumps, ROWS)),
    ],
)
def test_json_files(read, content):
    assert read("a.json", content).arrow.to_pylist() == ROWS


def test_json_that_holds_no_rows_names_the_cause(read, monkeypatch):
    for content, message in [([{"sentences": ROWS}], "Flatten"), ([[1]], "not a list of comments")]:
        with pytest.raises(KohateError, match=message):
            read("a.json", json.dumps(content))
    monkeypatch.setattr(limits, "JSON_CHARACTERS", 100)
    with pytest.raises(KohateError, match=r"limit of 100 .*\.jsonl"):
        read("a.json", json.dumps(ROWS * 9))


def test_an_old_excel_workbook():
    assert read_table(Path(__file__).with_name("comments.xls"), DataSettings()).arrow.to_pylist() == ROWS


def test_notes_and_replies_are_not_the_comments(read):
    assert list(read("a.jsonl", '{"text": "가", "comments": ["나"]}').texts) == ["가"]
    assert list(read("a.csv", "id,text,label,Comments\n1,가,bad,[]\n").texts) == ["가"]


@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), *(("a.txt", mark) for mark in "\t|,;")])
def test_a_file_with_no_header_needs_its_columns_named(read, name, delimiter):
    texts = ["첫 댓글", "댓글", "셋째", "넷째", "다섯째"]
    content = "".join(f"{text}{delimiter}{row % 2}\n" for row, text in enumerate(texts))
    with pytest.raises(KohateError, match=r"data\.columns"):
        read(name, content.replace("\n댓글", "\n둘째"))
    table = read(name, content, columns="text,label")
    assert table.arrow.to_pydict() == {"text": texts, "label": list("01010")}


def test_the_message_lists_the_real_cells_of_a_file_with_no_header(read):
    with pytest.raises(KohateError, match="'1', '가', '0,3,5,7'"):
        read("a.tsv", "1\t가\t0,3,5,7\n2\t나\t1,2\n")


def test_a_bar_in_a_list_with_no_header_belongs_to_the_comment(read):
    assert read("a.txt", "가|1\n" * 4 + '"후기 | 소식|0\n', columns="text,label").texts[4] == '"후기 | 소식'


def test_named_columns_leave_a_commands_other_files_alone(read):
    assert read("a.csv", "label,text\n1,가\n", columns="text,label").arrow.to_pylist() == [
        {"label": "1", "text": "가"}
    ]
    assert list(read("a.txt", "가, 나\n다\n", columns="text,label").texts) == ["가, 나", "다"]


def test_lines_that_only_look_like_rows_are_comments(read):
    assert len(read("a.txt", "와, 좋다\n" * 9)) == len(read("a.txt", "가|1\n" * 9, input_format="txt")) == 9


def test_fasttext_labels_are_not_text(read):
    table = read("a.txt", "__label__a __label__b 첫 댓글\n__label__b 둘째\n")
    assert table.arrow.to_pydict() == {"text": ["첫 댓글", "둘째"], "label": [["a", "b"], ["b"]]}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_lone_carriage_return_stays_in_its_comment(read, ending):
    lines = ["text,label", "가\r나,1", '다\r라,"0"', '"마\r",0', ""]
    assert list(read("a.csv", ending.join(lines)).texts) == ["가\r나", "다\r라", "마\r"]
    assert list(read("a.txt", ending.join(["가", "나\r다"])).texts) == ["가", "나\r다"]


@pytest.mark.parametrize(
    "garble",
    [
        lambda text: json.dumps(text)[1:-1],
        lambda text: str(text.encode()),
        quote,
        lambda text: text.encode().decode("latin-1"),
        lambda text: text.encode("ascii", "replace").decode(),
    ],
)
def test_an_export_with_garbled_hangul_is_refused_but_one_such_comment_is_not(read, garble):
    texts = ["영상 잘 보고 갑니다", "좋은 글이네요"]
    with pytest.raises(KohateError, match="Its Hangul was"):
        read("a.csv", "\n".join(["text", *map(garble, texts)]))
    assert len(read("a.csv", "\n".join(["text", *texts, garble(texts[0])]))) == 3
