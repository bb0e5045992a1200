import pyarrow as pa
import pytest

from kohate_core.corpus import DataSettings, has_labels, read_labels, read_table
from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace


def labels_of(cells, space=None, **settings):
    table = read_table(
        pa.table({"text": [f"댓글 {row}" for row in range(len(cells))], "label": cells}), DataSettings()
    )
    return read_labels(table, DataSettings(**settings), space)


def names(labelled):
    return [labelled.space.name(row) for row in labelled.targets]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Bad", "bad ", "BAD", "bad.", "ｂａｄ", "OK"], ["bad"] * 5 + ["OK"]),
        (["1", "1.0", "0", " 0.00"], ["1", "1", "0", "0"]),
        (["NOT", "NOT", "not", "\u1100\u1161", "가"], ["NOT"] * 3 + ["가"] * 2),
        (["욕설, 비하", "여성/가족", "[삭제]"], ["욕설, 비하", "여성/가족", "[삭제]"]),
        ([True, False], ["true", "false"]),
    ],
)
def test_f5_spellings_merge(cells, expected):
    assert names(labels_of(cells)) == expected


def test_the_order_of_names_ignores_the_order_of_rows():
    cells = ["b", "10", "A", "2"]
    assert labels_of(cells).space.names == labels_of(cells[::-1]).space.names == ("2", "10", "A", "b")


def test_f7_rows_with_no_label_are_left_out(read, caplog):
    table = read("a.csv", "text,label\n가,none\n나,\n다\n라,N/A\n가,hate\n")
    labelled = read_labels(table, DataSettings())
    assert (len(table), labelled.rows.tolist(), labelled.texts) == (5, [0, 4], ["가", "가"])
    assert "first on line 4" in caplog.text
    assert "'N/A'" in caplog.text
    assert labels_of(["NA", "A"], clean_label="NA").space.names == ("A", "NA")


@pytest.mark.parametrize(
    "cells",
    [
        ["a,b", "B", "[]", ""],
        ["b | a", "b", "[]", None],
        ['["a","b"]', "['b']", "[]", ""],
        ["['a' 'b']", "[b]", "[]", ""],
        [["a", "b"], ["b"], [], None],
    ],
)
def test_lists_of_labels(cells):
    assert names(labels_of(cells)) == [["a", "b"], ["b"], []]


def test_the_multi_label_setting_overrules_the_cells(caplog):
    assert names(labels_of(["a,b", "c"])) == ["a,b", "c"]
    assert "data.multi_label=true" in caplog.text
    assert names(labels_of(["a,b", "c"], multi_label=True)) == [["a", "b"], ["c"]]
    assert names(labels_of(["a,b", "a"], multi_label=False)) == ["a,b", "a"]


def test_zero_one_columns(read):
    table = read("a.csv", "문장,욕설,clean,other\n가,1.0,,2\n나,,,0\n다,FALSE,1,0\n라,0,0,0\n")
    labelled = read_labels(table, DataSettings(label_column="욕설, Clean"))
    assert labelled.space == LabelSpace(("욕설", "clean"), multi_label=True, clean="clean")
    assert (names(labelled), labelled.rows.tolist()) == ([["욕설"], ["clean"], []], [0, 2, 3])
    reordered = read_labels(table, DataSettings(), LabelSpace(("clean", "욕설"), multi_label=True))
    assert reordered.targets.tolist() == [[False, True], [True, False], [False, False]]
    with pytest.raises(KohateError, match="row 1: 'other' is '2'"):
        read_labels(table, DataSettings(label_column=("욕설", "other")))


def test_t13_labels_map_onto_a_given_space():
    space = LabelSpace(("clean", "bad"), clean="clean")
    assert labels_of(["BAD"], space).targets.tolist() == [[False, True]]
    with pytest.raises(KohateError, match="row 2: the label 'spam'"):
        labels_of(["bad", "spam"], space)
    with pytest.raises(KohateError, match="exactly one"):
        labels_of([["bad", "clean"]], space)


@pytest.mark.parametrize(
    ("cells", "clean"),
    [
        (["악플", "정상"], "정상"),
        (["hate", "Not_Hate"], "Not_Hate"),
        ([0, 1], "0"),
        ([0, 1, 2], None),
        (["clean", "none", "bad"], None),
        (["positive", "negative"], None),
    ],
)
def test_usual_clean_labels(cells, clean):
    assert labels_of(cells).space.clean == clean


def test_a_named_clean_label_is_checked():
    assert labels_of([0, 1], clean_label=1).space.clean == "1"
    with pytest.raises(KohateError, match="Did you mean 'fine'"):
        labels_of(["fine", "bad"], clean_label="fin")


def test_a_column_that_is_no_label(read):
    with pytest.raises(KohateError, match="1,001 different labels"):
        labels_of(list(range(1001)))
    table = read("a.csv", "text,hate,label\n가,none,\n")
    assert not has_labels(table, DataSettings())
    assert has_labels(table, DataSettings(label_column="hate"))
    for column, message in [(None, "has no labels"), ("hat", "'hate'.*--label-column"), ("text", "comments")]:
        with pytest.raises(KohateError, match=message):
            read_labels(table, DataSettings(label_column=column))
