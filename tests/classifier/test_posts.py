"""How a comment of several sentences is scored, on a scorer whose answers are known."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifier.manifest import Manifest
from classifier.posts import FEW_SENTENCES, MARGIN, is_blank, post_logits
from classifier.text.readings import letters_alone
from classifier.text.sentences import sentences
from classifier.text.settings import PostScoring

INSULT, POLITE = "이 멍청이 또 왔구나", "오늘 경기 잘 봤습니다"


class Diluted:
    """As a bag of words would: the more harmless text beside an insult, the lower the score."""

    window = 300

    def __init__(self):
        self.read = []

    def logits(self, texts):
        self.read += texts
        leads = np.array(
            [80 * text.count("멍청이") / max(len(text), 1) - 4 for text in texts], dtype=np.float32
        )
        return np.column_stack([leads, np.zeros_like(leads), np.ones_like(leads)])


def manifest_of(clean="clean", multi_label=False, **posts):
    return Manifest(
        kind="linear",
        labels=("bad", "clean"),
        multi_label=multi_label,
        clean_label=clean,
        normalisation="undisguise-2",
        posts=PostScoring(**posts),
    )


def scored(texts, **settings):
    return post_logits(texts, Diluted(), manifest_of(**settings))


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("gap", [" ", ". ", "\n", "<br>", "! "])
@pytest.mark.parametrize("count", [1, 3, 60])
def test_an_insult_counts_as_much_after_any_number_of_polite_sentences(count, gap, multi_label):
    texts = [INSULT, gap.join([POLITE] * count + [INSULT]), gap.join([POLITE] * count)]
    alone, buried, harmless = scored(texts, multi_label=multi_label, run_on=0, allowance=0)
    assert buried.tolist() == alone.tolist() and alone[0] > 0 > harmless[0]


def test_only_a_post_of_many_sentences_gets_an_allowance():
    posts = [
        ". ".join([f"{n}번 {POLITE}" for n in range(count - 1)] + [INSULT])
        for count in (1, FEW_SENTENCES, 4 * FEW_SENTENCES)
    ]
    alone, short, long = scored(posts, allowance=0.5)[:, 0]
    assert (short, long) == pytest.approx((alone, alone - len(INSULT)))


def test_a_link_before_an_insult_does_not_move_its_score():
    plain, linked = scored(
        [INSULT, f'<a href="https://example.com/a.b?c=1">https://example.com/a</a> {INSULT}']
    )
    assert linked.tolist() == plain.tolist()


def test_a_task_with_no_harmless_label_reads_the_whole_text():
    post = f"{POLITE}. {INSULT}"
    assert scored([post], clean=None).tolist() == Diluted().logits([post])[:, :2].tolist()


def test_a_stored_model_does_not_cut_a_short_comment_that_has_no_punctuation():
    text = "배송 빨라요 잘 쓸게요 감사합니다"
    assert sentences(text, PostScoring().run_on, 300) == [text] != sentences(text, 0, 300)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([" ", ". ", "\n", "다.", "요 ", "\n\n "]), min_size=1, max_size=200),
    st.integers(20, 300),
    st.sampled_from([0, 40]),
)
def test_every_word_is_whole_in_some_sentence(gaps, limit, run_on):
    words = [f"낱말{number}번" for number in range(len(gaps))]
    pieces = sentences("".join(word + gap for word, gap in zip(words, gaps, strict=True)), run_on, limit)
    assert all(len(piece) <= limit for piece in pieces)
    assert all(any(word in piece for piece in pieces) for word in words)


@pytest.mark.parametrize(
    "wrapper",
    [
        "[b={}]",
        '<x a="{}">',
        "[안녕](https://example.com/{})",
        "<@112233445566778899> {} <:pepe_sad:112233445566778899>",
        "{{:d_47:}}{{:d_47:}} {} {{:d_47:}}{{:d_47:}}{{:d_47:}}",
        "[참가자2] [오후 3:25] {}",
        '{{"author":"시청자","segments":[{{"text":"{}"}}]}}',
    ],
)
def test_an_insult_in_a_wrapper_scores_as_the_bare_text(wrapper):
    bare, wrapped = scored(["멍청이", wrapper.format("멍청이")])[:, 0]
    assert wrapped == pytest.approx(bare - MARGIN)


def test_a_full_stop_inside_an_insult_does_not_cut_it_in_a_long_post():
    lines = [f"{number}번 {POLITE}" for number in range(14)]
    assert scored(["\n".join([*lines, "오늘도 왔네 이 멍.청이 반갑다"])])[0, 0] > 0


NOT_LETTERS = st.text(
    st.characters(exclude_categories=["L", "Z", "Cc", "Cs"]).filter(
        lambda mark: not any(map(str.isalpha, unicodedata.normalize("NFKC", mark)))
    ),
    max_size=4,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(NOT_LETTERS, min_size=4, max_size=4), st.sampled_from(["NFC", "NFD"]))
def test_characters_that_are_not_letters_cannot_hide_an_insult(marks, form):
    disguised = unicodedata.normalize(form, "{}멍{}청{}이{}".format(*marks))
    assert scored([disguised])[0, 0] > 0


@pytest.mark.parametrize(
    ("text", "letters"),
    [
        ("아 씨!발 병~~신아 병ㅋ신 ㅋㅋ", "아 씨발 병신아 병신 ㅋㅋ"),
        ("서울시/발표 자료, 질병·신체 보험", "서울시 발표 자료 질병 신체 보험"),
        ("여섯 시 발 열차 2018년 3개", "여섯 시 발 열차 2018년 3개"),
        ("<b>배송</b>이 빠르네요 https://example.com", "배송이 빠르네요"),
        ("[참가자2] [오후 3:25] 닥쳐", "참가자\n오후\n닥쳐"),
        ("[b=&#45797;쳐]", "닥쳐"),
        ("[b=1557 나\u0336왔\u0336네 l\u0336ol에]", "1557 나왔네 lol에"),
        ("rock sha256", ""),
    ],
)
def test_the_second_reading_joins_a_word_and_keeps_words_apart(text, letters):
    assert letters_alone(text) == letters


def test_a_repeat_and_an_equal_second_reading_are_not_scored():
    scorer = Diluted()
    post_logits([POLITE, f"{INSULT}?!", POLITE, "10년 만이네"], scorer, manifest_of())
    assert scorer.read == [POLITE, f"{INSULT}?!", "10년 만이네"]


def test_a_score_does_not_depend_on_the_batch():
    texts = [INSULT, "", f"[b={INSULT}]", f"{POLITE}. 멍.청이", INSULT]
    assert scored(texts).tolist() == [scored([text])[0].tolist() for text in texts]


def test_text_is_blank_only_if_both_readings_are():
    texts = ["", " \u200b", "https://example.com/a", "[b=멍청이]", "🖕🏻"]
    assert [is_blank(text, manifest_of()) for text in texts] == [True, True, True, False, False]


def test_an_id_is_not_read_but_a_number_typed_over_and_over_is():
    scorer = Diluted()
    post_logits([f"<@804615572390184471> {POLITE}", f"{POLITE} {'88' * 9}"], scorer, manifest_of())
    assert not any("557" in text for text in scorer.read) and any("88" * 9 in text for text in scorer.read)
