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
        (["1.000e+00", "1.0", "0", " 0.00"], ["1", "1", "0", "0"]),
        (["NOT", "NOT", "not", "\u1100\u1161", "가"], ["NOT"] * 3 + ["가"] * 2),
        (["욕설, 비하", "여성/가족", "[삭제]"], ["욕설, 비하", "여성/가족", "[삭제]"]),
        ([True, False], ["true", "false"]),
    ],
)
def test_spellings_merge(cells, expected):
    assert names(labels_of(cells)) == expected


def test_the_order_of_names_ignores_the_order_of_rows():
    cells = ["b", "10", "A", "2"]
    assert labels_of(cells).space.names == labels_of(cells[::-1]).space.names == ("2", "10", "A", "b")


def test_rows_with_no_label_are_left_out(read, caplog):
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
        ["a#b", "b", "[]", "TODO"],
        ["{a,b}", "{b}", "{}", ""],
        ["('a', 'b')", "{'b'}", "()", ""],
        ['{"choices": ["a", "b"]}', "b", '{"choices": []}', ""],
        [{"a": True, "b": True}, {"a": False, "b": True}, {"a": False, "b": False}, None],
    ],
)
def test_lists_of_labels(cells):
    assert names(labels_of(cells)) == [["a", "b"], ["b"], ["clean"]]


def test_the_multi_label_setting_overrules_the_cells(caplog):
    assert names(labels_of(["a,b", "c"])) == ["a,b", "c"]
    assert "data.multi_label=true" in caplog.text
    assert names(labels_of(["a,b", "c"], multi_label=True)) == [["a", "b"], ["c"]]
    assert names(labels_of(["a,b", "a"], multi_label=False)) == ["a,b", "a"]


def test_zero_one_columns(read):
    table = read("a.csv", "문장,욕설,clean,other\n가,1.0,,2\n나,,,0\n다,FALSE,1,0\n라,0,0,0\n")
    labelled = read_labels(table, DataSettings(label_column="욕설, Clean"))
    assert labelled.space == LabelSpace(("욕설", "clean"), multi_label=True, clean="clean")
    assert (names(labelled), labelled.rows.tolist()) == ([["욕설"], ["clean"]], [0, 2])
    reordered = read_labels(table, DataSettings(), LabelSpace(("clean", "욕설"), multi_label=True))
    assert reordered.targets.tolist() == [[False, True], [True, False]]
    with pytest.raises(KohateError, match="row 1: 'other' is '2'"):
        read_labels(table, DataSettings(label_column=("욕설", "other")))


def test_labels_map_onto_a_given_space():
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
    with pytest.raises(KohateError, match=r"51 different labels.*limit is 50"):
        labels_of(list(range(51)))
    table = read("a.csv", "text,hate,label\n가,none,\n")
    assert not has_labels(table, DataSettings())
    assert has_labels(table, DataSettings(label_column="hate"))
    for column, message in [(None, "has no labels"), ("hat", "'hate'.*--label-column"), ("text", "comments")]:
        with pytest.raises(KohateError, match=message):
            read_labels(table, DataSettings(label_column=column))


@pytest.mark.parametrize("joined", ["욕설/모욕", "욕설+모욕", "욕설 & 모욕", "욕설\n모욕", "#욕설 #모욕"])
def test_any_mark_between_labels_that_also_stand_alone_makes_a_list(joined):
    assert names(labels_of([joined, "욕설", "모욕", "여성/가족"])) == [
        ["모욕", "욕설"],
        ["욕설"],
        ["모욕"],
        ["여성/가족"],
    ]


def test_a_name_that_holds_another_is_one_class():
    assert names(labels_of(["hate", "not hate", "C#"])) == ["hate", "not hate", "C#"]


@pytest.mark.parametrize(
    "cells",
    [
        [[1, 1, 0], [0, 0, 1]],
        [[True, True, False], [False, False, True]],
        ["[1. 1. 0.]", "[0. 0. 1.]"],
        ["1,1,0", "0,0,1"],
    ],
)
def test_vectors_of_zeros_and_ones_name_labels_by_place(cells):
    assert labels_of(cells).targets.tolist() == [[True, True, False], [False, False, True]]


def test_lists_of_class_numbers_are_no_vectors():
    assert names(labels_of([[0, 1], [1], [0]])) == [["0", "1"], ["1"], ["0"]]


@pytest.mark.parametrize("mark", ["[]", "{}", "unlabeled", "미분류"])
def test_unfinished_rows_are_not_learnt_as_harmless(mark, caplog):
    cells = ['["악성"]', mark, '["정상"]']
    labelled = labels_of(cells)
    assert labelled.space == LabelSpace(("악성", "정상"), clean="정상")
    assert labelled.rows.tolist() == labels_of(cells, labelled.space).rows.tolist() == [0, 2]
    assert labels_of([*cells, '["악성", "광고"]']).rows.tolist() == [0, 2, 3]
    assert "label" in caplog.text


def test_empty_lists_that_could_mean_either_are_asked_about():
    cells = [["욕설"], ["일반"], []]
    with pytest.raises(KohateError, match=r"harmless.*not labelled yet"):
        labels_of(cells)
    assert names(labels_of(cells, multi_label=True))[2] == ["clean"]
    assert (
        names(labels_of(cells, multi_label=False))
        == names(labels_of(cells, clean_label="일반"))
        == ["욕설", "일반"]
    )


@pytest.mark.parametrize("labels", [[0, 1, -1], ["0", "1", "-1.0"], ["bad", "clean", "-1"]])
def test_minus_one_beside_other_labels_is_not_guessed_at(labels):
    with pytest.raises(KohateError, match=r"minus_one=unlabeled.*minus_one=class"):
        labels_of(labels)
    assert labels_of(labels, minus_one="unlabeled").rows.tolist() == [0, 1]
    assert names(labels_of(labels, minus_one="class"))[2] == "-1"


@pytest.mark.parametrize("labels", [[1, -1], [-2, -1, 0, 1]])
def test_minus_one_is_a_class_as_one_of_two_or_on_a_scale(labels):
    assert names(labels_of(labels)) == list(map(str, labels))


@pytest.mark.parametrize("rows", ["가,1,0\n나,0,0\n다,1,1\n라,,\n", "가,1,\n나,,\n다,1,1\n"])
def test_a_row_with_no_flag_is_harmless_in_training_and_in_tests(read, rows):
    table, settings = read("a.csv", f"text,욕설,모욕\n{rows}"), DataSettings(label_column="욕설,모욕")
    space = read_labels(table, settings).space
    assert space == LabelSpace(("욕설", "모욕", "clean"), multi_label=True, clean="clean")
    for arguments in [(settings,), (settings, space), (DataSettings(), space)]:
        assert names(read_labels(table, *arguments)) == [["욕설"], ["clean"], ["욕설", "모욕"]]


def test_a_stored_model_with_no_clean_label_keeps_its_labels(read):
    space = LabelSpace(("욕설", "모욕"), multi_label=True)
    labelled = read_labels(read("a.csv", "text,욕설,모욕\n가,1,0\n나,0,0\n"), DataSettings(), space)
    assert (labelled.space, names(labelled)) == (space, [["욕설"], []])
