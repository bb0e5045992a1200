"""How a comment of several sentences is scored, on a scorer whose answers are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifier.manifest import Manifest
from classifier.posts import FEW_SENTENCES, post_logits
from classifier.text.sentences import sentences
from classifier.text.settings import PostScoring

INSULT, POLITE = "이 멍청이 또 왔구나", "오늘 경기 잘 봤습니다"


class Diluted:
    """As a bag of words would: the more harmless text beside an insult, the lower the score."""

    window = 300

    def logits(self, texts):
        leads = np.array(
            [80 * text.count("멍청이") / max(len(text), 1) - 4 for text in texts], dtype=np.float32
        )
        return np.column_stack([leads, np.zeros_like(leads), np.ones_like(leads)])


def scored(texts, clean="clean", multi_label=False, **posts):
    manifest = Manifest(
        kind="linear",
        labels=("bad", "clean"),
        multi_label=multi_label,
        clean_label=clean,
        normalisation="undisguise-2",
        posts=PostScoring(**posts),
    )
    return post_logits(texts, Diluted(), manifest)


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
