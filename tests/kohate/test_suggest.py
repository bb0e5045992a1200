import numpy as np
import pytest

from classifier.decisions.policy import Policy
from classifier.review import most_useful, uncertainty
from kohate import suggest
from kohate.config import Config
from kohate.data.inputs import Files
from kohate.data.splits import split
from kohate_core.corpus import DataSettings, read_labels, read_table
from kohate_core.labels import LabelSpace
from tests.kohate.scripted import STORED, Scripted, comments, write
from tests.support import COMMENTS

RAW = comments(np.linspace(-6, 6, 121))
LABELLED = list(
    zip(comments([3] * 6, "멍청이") + comments([-3] * 6, "고마워"), ["욕설"] * 6 + ["정상"] * 6, strict=True)
)


@pytest.fixture
def model():
    return Scripted.load(STORED)


def labels_in(path, **settings):
    data = DataSettings(**settings)
    rows = read_labels(read_table(path, data), data)
    return dict(zip(rows.texts, map(rows.space.name, rows.targets), strict=True))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_every_column_is_kept_and_the_file_reads_back_with_the_same_flags(tmp_path, model, suffix):
    rows = [(f"a{number}", text, "옛것", label) for number, (text, label) in enumerate(LABELLED)]
    train = write(tmp_path / "train.csv", ["id", "본문", "label", "판정"], rows)
    raw = tmp_path / "raw.jsonl"
    lines = (
        f'{{"id": {number}, "본문": "{text}", "board": "자유", "판정": "욕설"}}\n'
        for number, text in enumerate(RAW)
    )
    raw.write_text("".join(lines), encoding="utf-8")
    flags, out = {"text_column": "본문", "label_column": ["판정"]}, tmp_path / f"next.{suffix}"
    assert suggest(model, train, out, unlabeled=raw, count=5, **flags)["rows to label"] == 5

    written = read_table(out, DataSettings(**flags)).arrow.to_pylist()
    assert list(written[0]) == ["id", "본문", "label", "판정", "board", "input_판정", "to_do"]
    for row in written[:5]:
        assert (RAW[int(row["id"])], row["board"], row["to_do"]) == (
            row["본문"],
            "자유",
            "label as one of: 욕설, 정상",
        )
    assert sorted(tuple(row.values())[:4] for row in written[5:]) == sorted(rows)
    assert labels_in(out, **flags) == dict(LABELLED)


def test_suggested_rows_are_not_read_as_harmless_beside_columns_of_ones(tmp_path, model):
    marks = [("1", ""), ("", "1"), ("", ""), ("1", "1")] * 3
    rows = [(text, *mark) for (text, _), mark in zip(LABELLED, marks, strict=True)]
    train, flags = (
        write(tmp_path / "train.csv", ["text", "욕설", "모욕"], rows),
        {"label_column": ["욕설", "모욕"]},
    )
    raw = write(tmp_path / "raw.csv", ["댓글"], zip(RAW))
    suggest(model, train, tmp_path / "next.csv", unlabeled=raw, count=5, **flags)
    assert labels_in(tmp_path / "next.csv", **flags) == labels_in(train, **flags)
    assert "label with 1 or 0 in: 욕설, 모욕" in (tmp_path / "next.csv").read_text("utf-8")


def test_a_second_round_neither_repeats_rows_nor_piles_up_columns(tmp_path, model):
    train, raw = (
        write(tmp_path / "train.csv", ["text", "label"], LABELLED),
        write(tmp_path / "raw.csv", ["text"], zip(RAW * 2)),
    )
    test = write(tmp_path / "test.csv", ["text"], zip(RAW[50:70]))
    suggest(model, train, tmp_path / "next.csv", unlabeled=raw, test=test, count=5)
    frame = suggest(model, tmp_path / "next.csv", unlabeled=raw, test=test, count=8)
    assert list(frame) == ["text", "label", "to_do"] and frame["text"].is_unique
    assert frame["to_do"].str.startswith("label").sum() == 8 and set(frame["text"]).isdisjoint(RAW[50:70])


def test_a_file_with_no_labels_yet_gets_a_label_column(tmp_path, model):
    frame = suggest(model, write(tmp_path / "raw.csv", ["text"], zip(RAW)), count=3)
    assert sorted(frame["text"]) == sorted(RAW) and frame["label"].isna().all()
    assert frame["to_do"].tolist()[2:4] == ["label as one of: bad, clean", ""]


@pytest.mark.parametrize("log_odds", [-2, 3])
def test_suggestions_surround_the_threshold_however_many_comments_lie_on_it(tmp_path, model, log_odds):
    model.policy = Policy(review_threshold=1 / (1 + np.exp(-log_odds)))
    raw = write(tmp_path / "raw.csv", ["text"], zip(comments(np.linspace(-9, 9, 20_000))))

    def scores(labelled):
        train = write(tmp_path / "train.csv", ["text", "label"], labelled)
        return np.array(
            [float(text.split()[-1]) for text in suggest(model, train, unlabeled=raw)["text"][:200]]
        )

    many = [*zip(comments([3] * 30, "바보"), ["욕설"] * 30, strict=True), *LABELLED]
    first, later = (
        scores(LABELLED),
        scores([*many, *((text, "정상") for text in comments([-3] * 30, "좋다"))]),
    )
    assert abs(later.mean() - log_odds) < 0.2 and 0.4 < later.std() < 1
    assert first.std() > 2 and first.max() > 8 and first.min() < 0


def test_a_flood_of_near_copies_does_not_fill_the_sheet():
    texts = [f"다들 여기 와서 이 사람 좀 보세요 진짜 어이없네 {number}" for number in range(500)] + COMMENTS[
        :500
    ]
    picks = np.array(most_useful(texts, np.ones(1000), 50, 0))
    assert len(set(picks)) == 50 and (picks < 500).sum() <= 5


def test_suggested_rows_are_known_in_later_rounds_and_are_no_validation_rows(tmp_path, model):
    raw = write(tmp_path / "raw.csv", ["text"], zip(RAW))
    sheet = write(tmp_path / "train.csv", ["text", "label"], LABELLED)
    for _ in range(2):
        sheet = suggest(model, sheet, unlabeled=raw, count=20)
        truth = ["욕설" if float(text.split()[-1]) > 0 else "정상" for text in sheet["text"]]
        sheet["label"] = sheet["label"].fillna(dict(enumerate(truth)))
        sheet = sheet.rename(columns={"to_do": "To Do"})
    splits = split(Files.read(DataSettings(), sheet, raw, None, None), Config())
    assert [text in RAW for text in splits.train.texts] == splits.train.is_suggested.tolist()
    assert splits.train.is_suggested.sum() == 40 and not set(splits.validation.texts) & set(RAW)
    assert splits.traffic == RAW and len(splits.pool) == len(RAW) - 40


def test_a_multi_label_row_is_uncertain_near_its_labels_own_thresholds():
    space = LabelSpace(("age", "clean", "race"), multi_label=True, clean="clean")
    rows = np.array([[0.8, 0.1, 0.01], [0.5, 0.5, 0.01]])
    assert uncertainty(rows, Policy(label_thresholds={"age": 0.8}), space) == pytest.approx([1, 0.4])


def test_a_wrong_label_is_put_up_for_checking(tmp_path, model):
    rows = [(text, "bad") for text in comments([3] * 15, "멍청이 꺼져")]
    rows += [(text, "clean") for text in [*comments([-3] * 15, "정말 고마워"), "멍청이 꺼져 99 3.0000"]]
    first = suggest(model, write(tmp_path / "train.csv", ["text", "label"], rows)).iloc[0]
    assert first.tolist() == [*rows[-1], "check: may be bad"]
