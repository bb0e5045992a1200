import numpy as np

from kohate_core.corpus import clean_texts, deduplicate
from kohate_core.hangul import to_jamo
from kohate_core.labels import Labelled, LabelSpace

LAUGH = "댓글 웃기네 ㅋㅋㅠㅠ"


def test_clean_texts_accounts_for_every_row():
    parts = [[to_jamo(LAUGH), " \u200b", "시험 댓글"], iter(["OK", LAUGH, "o k", ""])]
    texts, dropped = clean_texts(parts, exclude=["시험댓글"])
    assert list(texts) == [LAUGH, "OK"]
    assert dropped == {"blank": 2, "excluded": 1, "duplicate": 2}


def test_conflicts_go_by_majority_and_ties_are_dropped():
    rows = [
        (LAUGH, 0),
        ("동점", 0),
        ("혼자", 0),
        (to_jamo(LAUGH), 1),
        (LAUGH, 1),
        ("동 점", 1),
        ("", 0),
        ("시험", 1),
    ]
    targets = np.eye(2, dtype=bool)[[label for _, label in rows]]
    labelled = Labelled([text for text, _ in rows], targets, LabelSpace(("a", "b")), np.arange(8) + 10)
    kept, dropped = deduplicate(labelled, exclude=["시 험"])
    assert (kept.rows.tolist(), kept.targets.argmax(axis=1).tolist()) == ([12, 13], [0, 1])
    assert dropped == {"blank": 1, "excluded": 1, "duplicate": 1, "conflicting": 3}


def test_nothing_left_is_not_an_error():
    labelled = Labelled([" "], np.ones((1, 1), bool), LabelSpace(("a",)), np.arange(1))
    assert len(deduplicate(labelled)[0]) == len(clean_texts([[" "]])[0]) == 0
