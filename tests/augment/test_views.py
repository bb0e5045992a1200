import numpy as np
import pytest
import torch
import transformers

from kohate import Augmenter, KohateError
from tests.augment.test_cases import LOOSE, offering
from tests.support import COMMENTS, FAMILIES


@pytest.mark.parametrize("family", FAMILIES)
def test_candidates_are_those_of_the_fill_mask_pipeline(tiny, family):
    augmenter = Augmenter.from_pretrained(
        tiny(family), views=1, protect=["오늘", "최고"], attempts=1, candidates=3
    )
    ((view,),) = augmenter.views("오늘 경기 최고", explain=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny(family))
    inputs = tokenizer("오늘 경기 최고", return_tensors="pt")
    inputs["input_ids"][0, 2] = tokenizer.mask_token_id
    assert inputs["input_ids"].shape == (1, 5)
    with torch.no_grad():
        expected = (
            transformers.AutoModelForMaskedLM.from_pretrained(tiny(family))(**inputs).logits[0, 2].softmax(0)
        )
    found = [candidate.probability for candidate in view.candidates[0][1]]
    np.testing.assert_allclose(found, expected.topk(3).values, rtol=1e-3)


def test_a_certain_token_is_the_only_candidate(tmp_path):
    options = {"protect": ["비가 온다"], "min_probability": 0}
    assert offering(tmp_path, {"오늘도": 5, "사과": 0}, **options)("오늘도 비가 온다") == ["오늘도 비가 온다"]
    assert offering(tmp_path, {"오늘도": 2, "사과": 0}, **options)("오늘도 비가 온다") == ["사과 비가 온다"]


def test_a_copy_of_a_neighbour_is_refused(tmp_path):
    assert offering(tmp_path, {"비가": 2, "사과": 1}, protect=["비가 온다"])("오늘도 비가 온다") == [
        "사과 비가 온다"
    ]


def test_the_floor_refuses_improbable_fills(tmp_path):
    augmenter = offering(tmp_path, {"!": 1, "?": 1, "사과": -3}, min_probability=0.05)
    assert augmenter("오늘도") == ["오늘도"]


def test_views_take_further_candidates_to_differ(tmp_path):
    assert offering(tmp_path, {"사과": 2, "친구": 1}, views=3)("오늘도") == ["사과", "친구", "오늘도"]


def test_sampling_follows_the_tempered_probabilities(tmp_path):
    augmenter = offering(tmp_path, {"사과": 1.0, "친구": 0.0}, temperature=0.5)
    views = augmenter([f"오늘도 {number}" for number in range(1500)])
    assert np.mean([view.startswith("사과") for (view,) in views]) == pytest.approx(
        1 / (1 + np.exp(-2)), abs=0.03
    )


def test_insertion_adds_whole_words_but_none_after_a_negation(tmp_path):
    (view,) = offering(tmp_path, {"사과": 1, "##다": 2}, operation="insert")("비가 안 온다 오늘도")
    assert view == "사과 비가 안 온다 사과 오늘도"


def test_the_judge_refuses_views_whose_label_moves(tmp_path):
    def judge(texts):
        return np.array([[0.1, 0.9] if "비가" in text else [0.9, 0.1] for text in texts])

    offers, options = {"사과": 1, "친구": 1}, {"rate": 0.1, "views": 4}
    assert not all("비가" in view for view in offering(tmp_path, offers, **options)("오늘도 비가 온다"))
    views = offering(tmp_path, offers, judge=judge, **options)("오늘도 비가 온다")
    assert all("비가" in view for view in views) and len({*views, "오늘도 비가 온다"}) == 5


def test_the_users_patterns_are_protected(tiny):
    views = Augmenter.from_pretrained(tiny("bert"), rate=1, protect_patterns=["오늘.*최고"], **LOOSE)(
        "한글 오늘 경기 최고"
    )
    assert all(view.endswith(" 오늘 경기 최고") and not view.startswith("한글 ") for view in views)


def test_the_share_of_edited_tokens_follows_the_rate(tiny):
    source = "오늘도 비가 온다 " * 100
    ((view,),) = Augmenter.from_pretrained(tiny("bert"), views=1, rate=0.2, **LOOSE).views(source)
    assert len(view.edits) == 60


def test_it_works_inside_datasets_map(tiny):
    from datasets import Dataset
    from datasets.fingerprint import Hasher

    augmenter = Augmenter.from_pretrained(tiny("bert"), **LOOSE)
    rows = Dataset.from_dict({"text": COMMENTS[:12]})
    mapped = rows.map(lambda batch: {"views": augmenter(batch["text"])}, batched=True, batch_size=5)
    assert list(mapped["views"]) == augmenter(COMMENTS[:12])
    same, other = (Augmenter.from_pretrained(tiny("bert"), seed=seed, **LOOSE) for seed in (0, 1))
    assert Hasher.hash(augmenter) == Hasher.hash(same) != Hasher.hash(other)


def test_bad_arguments_name_their_cause(tiny):
    with pytest.raises(KohateError, match="Did you mean 'views'"):
        Augmenter.from_pretrained(tiny("bert"), veiws=2)
    with pytest.raises(KohateError, match="Text 1 is None"):
        Augmenter.from_pretrained(tiny("bert"))(["좋다", None])


@pytest.mark.parametrize(
    ("source", "expected"),
    [("사과가", "사과도"), ("댓글도", "댓글이"), ("사과도", "사과가"), ("사과를", "사과를")],
)
def test_an_ending_keeps_its_kind_and_fits_its_word(tmp_path, source, expected):
    offers = {"##다": 2, "##을": 1.8, "##이": 1.5, "##가": 1.2, "##도": 1}
    assert offering(tmp_path, offers, protect=["사과", "댓글"])(source) == [expected]
