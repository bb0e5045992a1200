"""The disguise check's insertions and wrappers, on a model that reads as real ones do."""

import numpy as np
import pytest

from kohate.evaluation.evasion import disguise_check
from kohate.evaluation.scored import score
from kohate_core.labels import Labelled
from tests.tiny_filter import keyword_filter

KINDS = [
    "inserted marks and emoji",
    "combining marks",
    "hidden in markup",
    "among mentions and emotes",
    "in a chat log or JSON",
]


@pytest.mark.parametrize("normalises_only", [False, True])
def test_the_check_tells_a_second_reading_from_none(tmp_path, normalises_only):
    model = keyword_filter(tmp_path)
    texts = ["오늘 온 멍청아"] * 20 + ["오늘 온 택배"] * 20
    rows = Labelled(texts, np.eye(2, dtype=bool).repeat(20, axis=0), model.space, np.arange(40))

    def flags(texts):
        if normalises_only:
            return np.array(["멍청아" in model.normalise(text) for text in texts])
        return np.array([answer.action != "allow" for answer in model.predict(texts)])

    kinds = disguise_check(flags, score(model, rows), seed=0)["kinds"]
    losing = [name for name in KINDS if kinds[name]["recall_loss"]]
    assert losing == (KINDS[:3] if normalises_only else [])
