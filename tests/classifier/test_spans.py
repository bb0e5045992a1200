import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifier.decisions.policy import Policy
from kohate import Classifier, KohateError
from tests.tiny_filter import INSULTS, WORDS, keyword_filter, tiny_filter

STORED = Path(__file__).parent.parent / "fixtures/format-1"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return keyword_filter(tmp_path_factory.mktemp("keywords"))


def marked(model, text):
    return [text[span.start : span.end] for span in model.predict(text, explain=True)[0].spans]


@pytest.mark.parametrize(
    "insult",
    [
        "멍청아",
        "멍1청아",
        "멍 청 아",
        "ㅁㅓㅇ청아",
        "멍\u200b청아",
        "ajdcjddk",
        "멍<b></b>청아",
        unicodedata.normalize("NFD", "멍청아"),
    ],
)
def test_a_span_is_the_insult_as_it_was_typed(model, insult):
    assert marked(model, f"🫠𠮷  오늘 {insult} 날씨가 좋네요") == [insult]


def test_each_insult_is_found_although_removing_one_changes_nothing(model):
    (answer,) = model.predict("오늘 병신 경기 재밌었다. 배송이 멍청아 빨라요 새끼", mask=True)
    assert answer.masked == "오늘 ** 경기 재밌었다. 배송이 *** 빨라요 **"


def test_masking_leaves_tags_links_and_punctuation_as_they_are(model):
    text = '<p class="a b">오늘<br>"{}"!!</p><a href="https://example.com">{}</a> https://example.com/a'
    assert model.predict(text.format("병신", "멍 청 아"), mask=True)[0].masked == text.format("**", "* * *")


def test_a_particle_and_a_word_joined_by_dots_are_not_starred(model):
    assert model.predict("오늘도..병신들은 경기", mask=True)[0].masked == "오늘도..**들은 경기"


def test_two_insults_of_two_words_each_are_found(tmp_path, monkeypatch):
    model = keyword_filter(tmp_path)
    monkeypatch.setattr("tests.tiny_filter.INSULTS", ["나가 죽어", "밥값 못해"])
    (answer,) = model.predict("오늘 경기 나가 죽어 날씨 좋네요 밥값 못해 빨라요", mask=True)
    assert answer.masked.startswith("오늘 경기 ** ** 날씨 좋네요 ** ") and answer.masked.endswith("빨라요")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("그만해😀병신😀제발", "그만해😀**😀제발"),
        ("행복한멍청아토끼", "행복한***토끼"),
        ("오늘도좋은하루병신보내세요새끼감사합니다", "오늘도좋은하루**보내세요**감사합니다"),
        ("병신아{:d_47:}", "***{:d_47:}"),
        ("이 병\n신 새\n끼야", "이 *\n* *\n**"),
        ("오늘 병~~신 왔네", "오늘 **** 왔네"),
        ("오늘 병\u0336신\u0336 왔네", "오늘 **** 왔네"),
        ('안녕 <x a="너는 병신">', '안녕 <x a="너는 **">'),
        ("[참가자2] [오후 3:25] 병신", "[참가자2] [오후 3:25] **"),
    ],
)
def test_a_mask_covers_the_insult_and_little_else(model, text, masked):
    assert model.predict(text, mask=True)[0].masked == masked


def test_where_no_few_words_carry_the_abuse_the_sentence_is_masked(tmp_path, monkeypatch):
    model = keyword_filter(tmp_path)
    monkeypatch.setattr("tests.tiny_filter.INSULTS", ["앞에 칼 들고"])
    (answer,) = model.predict("오늘 경기 재밌었다. 너는 집 앞에 칼 들고 와", mask=True)
    assert answer.masked == "오늘 경기 재밌었다. ** * ** * ** *"


def test_abuse_that_spans_two_sentences_is_masked_beside_an_insult(tmp_path, monkeypatch):
    model = keyword_filter(tmp_path)
    monkeypatch.setattr("tests.tiny_filter.INSULTS", ["병신", "나가요 죽어"])
    (answer,) = model.predict("나가요 죽어 당장. 오늘 온 병신", mask=True)
    assert "병신" not in answer.masked and "나가요 죽어" not in answer.masked


def test_a_linear_model_marks_its_insult_first(tmp_path):
    assert marked(tiny_filter(tmp_path), "오늘 경기 병신 재밌었다") == ["병신"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([*WORDS[:9], *INSULTS]), st.sampled_from([" ", "\n", "  "])), max_size=70
    )
)
def test_masking_stars_the_insults_and_nothing_else(model, words):
    text = expected = "".join(word + gap for word, gap in words)
    for insult in INSULTS:
        expected = expected.replace(insult, "*" * len(insult))
    assert model.predict(text, mask=True)[0].masked == expected


def test_the_longest_post_is_wholly_masked_at_a_bounded_cost(model):
    text = " ".join(f"오늘{number} 날씨가 좋네요 병신" for number in range(6000))[:100_000]
    model.scorer.characters = 0
    model.predict(text)
    unexplained, model.scorer.characters = model.scorer.characters, 0
    (answer,) = model.predict(text, mask=True)
    assert "병신" not in answer.masked and len(answer.masked) == len(text)
    assert model.scorer.characters < 4 * unexplained


def test_text_that_is_not_flagged_has_no_spans(model):
    answers = model.predict(["", "  ", "오늘 날씨가 좋네요"], explain=True)
    assert [answer.spans for answer in answers] == [[], [], []]
    assert model.predict([], explain=True) == []


@pytest.mark.parametrize("kind", ["linear", "textcnn", "plm"])
def test_every_kind_of_model_explains_what_it_flags(kind):
    stored = Classifier.load(STORED / kind)
    stored.policy = Policy(review_threshold=1e-9)
    text = "오늘 날씨 좋네요 한심한 놈아"
    (answer,) = stored.predict(text, explain=True)
    scores = [span.score for span in answer.spans]
    assert scores and scores == sorted(scores, reverse=True)
    assert {text[span.start : span.end] for span in answer.spans} <= set(text.split())


def test_a_model_with_no_harmless_label_cannot_explain(tmp_path):
    model = tiny_filter(tmp_path, clean_label=None)
    assert model.predict("병신")[0].action is None
    with pytest.raises(KohateError, match="harmless label"):
        model.predict("병신", explain=True)
