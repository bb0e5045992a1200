import csv
from datetime import datetime
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from classifier.decisions.policy import Policy
from kohate.evaluation import traffic
from kohate.evaluation.groups import Column, read_column
from kohate.evaluation.trends import rising_words
from kohate_core.corpus import DataSettings, read_table
from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace


def chatter(random):
    """Words of a steady, long-tailed vocabulary."""
    return " ".join(chr(0xAC00 + int(random.paretovariate(0.4)) % 5000) + "다" for _ in range(6))


@pytest.fixture
def week():
    """100 comments a day. Day N has 5 N insults, and the last two days bring a new word to 20 each."""
    random, rows = Random(0), []
    for day in range(1, 9):
        for number in range(100):
            text = f"{day}.{number} {chatter(random)}" + " 멍청아" * (number < 5 * day)
            text += f" 뷁뷁충{random.choice('은이들아')}" * (day > 6 and number < 20)
            rows.append((text, f"2025-03-0{day} 12:{number % 60:02}:00", "news" if number % 2 else "games"))
    random.shuffle(rows)
    return dict(zip(["text", "written", "board"], zip(*rows, strict=True), strict=True))


def test_the_load_is_given_by_day_and_by_board_unasked(watch, week):
    metrics = watch(week).metrics
    assert (metrics["flagged"]["count"], metrics["n"]) == (180, 800)
    days = [(day["value"], day["flagged_in_file"]) for day in metrics["by"]["written"]]
    assert days == [(f"2025-03-0{day}", 5 * day) for day in range(1, 9)]
    assert [board["flagged"]["count"] for board in metrics["by"]["board"]] == [92, 88]


def test_a_new_word_is_found_once_whatever_its_particle(watch, week):
    trends = watch(week, by="board").metrics["trends"]
    assert (trends["since"], trends["recent"], trends["earlier"]) == ("2025-03-07", 75, 105)
    assert [(word["word"], word["recent"], word["earlier"]) for word in trends["words"]] == [
        ("뷁뷁충", 40, 0)
    ]


def test_without_dates_the_end_of_the_file_is_recent(watch):
    trends = watch({"text": [f"{row} 멍청아" + " 뷁뷁충" * (row >= 70) for row in range(80)]}).metrics[
        "trends"
    ]
    assert (trends["since"], trends["recent"], len(trends["words"])) == (None, 20, 1)


def test_the_words_of_a_pasted_comment_do_not_rise(watch):
    texts = [f"{row} 멍청아" for row in range(70)] + ["멍청한 복사 댓글"] * 10
    assert watch({"text": texts}).metrics["trends"]["words"] == []


@pytest.mark.parametrize("seed", range(5))
def test_steady_traffic_has_no_rising_word(seed):
    random = Random(seed)
    texts = [chatter(random) for _ in range(4000)]
    assert rising_words(texts[:1000], texts[1000:]) == []


def test_a_large_file_is_sampled_and_says_so(watch, week, keyword_model, monkeypatch):
    monkeypatch.setattr(traffic, "MOST_ROWS", 400)
    model = keyword_model()
    result = watch(week, model, hide_text=True)
    assert model.scored == 400
    assert result.metrics["flagged_in_file"] == pytest.approx(180, abs=36)
    assert "random sample of 400" in result.page


def test_two_models_are_compared_at_the_same_load(watch, keyword_model):
    texts = ["멍청한 얼간이"] * 3 + ["멍청아", "=얼간이", "안녕", "택배"]
    # Its own threshold holds everything, which would show nothing of how it ranks.
    rival = keyword_model(("얼간",), policy=Policy(review_threshold=0.01))
    result = watch({"text": texts}, others={"rival": rival, "twin": keyword_model()})
    figures = result.metrics["others"]
    assert (figures["rival"]["flagged"]["count"], figures["rival"]["agreed"]["count"]) == (7, 3)
    assert figures["twin"]["agreed"]["rate"] == 1
    with (result.out / "disagreements.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["source_row"], row["flagged_by"]) for row in rows] == [("3", "model"), ("4", "rival")]
    assert not rows[1]["text"].startswith("=")


def test_hide_text_leaves_words_and_comments_out_of_every_file(watch, week, keyword_model):
    for hide_text in (False, True):
        out = watch(week, others={"rival": keyword_model(("각다",))}, hide_text=hide_text).out
        shown = ["뷁" in file.read_text("utf-8") for file in out.iterdir()]
        assert shown == [not hide_text] * 3


def test_a_model_with_no_harmless_label_is_refused(watch, keyword_model):
    with pytest.raises(KohateError, match="no harmless label"):
        watch({"text": ["안녕"]}, keyword_model(space=LabelSpace(("bad", "clean"))))


@pytest.mark.parametrize(
    ("name", "cell", "day"),
    [
        ("when", "2025-03-01T23:59:00+09:00", "2025-03-01"),
        ("when", "2025. 3. 1. 오후 2:10", "2025-03-01"),
        ("when", "2025년 3월 1일", "2025-03-01"),
        ("when", datetime(2025, 3, 1, 8), "2025-03-01"),
        ("작성일", 20250301, "2025-03-01"),
        # 15:00 on 28 February in UTC, which is midnight in Korea.
        ("created_at", 1740754800, "2025-03-01"),
        ("timestamp", 1740754799000, "2025-02-28"),
        ("id", 1740754800, None),
        ("when", "2025-13-45", None),
    ],
)
def test_timestamps_become_days_and_other_cells_stay(name, cell, day):
    table = read_table(pa.table({"text": ["가", "나"], name: [cell, None]}), DataSettings())
    assert read_column(table, name, np.array([1, 0])) == (["", day or str(cell)], day is not None)


def test_the_latest_days_are_kept_and_earlier_ones_pooled():
    days = [str(np.datetime64("2025-01-01") + np.timedelta64(day, "D")) for day in range(100)]
    groups = Column(days, dated=True).groups()
    assert [value for value, _ in groups] == ["(38 other values)", *days[38:]]
    assert sorted(groups[0][1]) == list(range(38))
