"""Normalisation, windows, n-grams and the text that hardens a model."""

import random
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from classifier.hardening import disguised, with_identity_sentences
from classifier.linear.tfidf import Tfidf
from classifier.text.normalise import undisguise
from classifier.text.sentences import windows
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.storage.bundle import bundled
from tests.support import COMMENTS

quick = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("이 멍1청아", "이 멍청아"),
        ("이 멍.청*아", "이 멍청아"),
        ("이런 멍 청 아", "이런 멍청아"),
        ("이 ㅁㅓㅇ청아", "이 멍청아"),
        ("이 ajdcjddk", "이 멍청아"),
        ("이 멍\u200b청아", "이 멍청아"),
        ("ㅂr보ㅋㅋㅋㅋㅋㅋ", "바보ㅋㅋㅋ"),
        ("ㄷㅏㄹㄱㅇㅣ ㅇㅗㅏㅆㄷㅏㅋㅋ", "닭이 왔다ㅋㅋ"),
        ("ＢＴＳ\u3000최고", "BTS 최고"),
    ],
)
def test_disguises_are_undone(typed, plain):
    assert undisguise(typed) == plain


@pytest.mark.parametrize(
    "text",
    [
        "ㅋㅋㅠㅠ",
        "ㅎㅎㅜㅜ ㅇㅅㅇ",
        "아놔ㅡㅡ ㅉㅉㅡㅡ",
        "3개년 계획 겨우3년",
        "it works for the world",
        "좋다.그런데 1000000원",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert undisguise(text) == text


@quick
@given(st.text("가각ㄱㅅㄹㅏㅗㅣㅠㅋㄸㅢㆍ \n1.rlQk7^\u1100\u1161\u200bＡ㉠🫠", max_size=20))
def test_normalising_takes_any_text_and_ignores_the_unicode_form(text):
    assert undisguise(unicodedata.normalize("NFD", text)) == undisguise(text)


@quick
@given(st.lists(st.sampled_from([" ", ". ", "\n", "다."]), min_size=1, max_size=200), st.integers(20, 300))
def test_every_word_of_a_long_text_is_whole_in_some_window(gaps, limit):
    words = [f"낱말{number}번" for number in range(len(gaps))]
    pieces = windows("".join(word + gap for word, gap in zip(words, gaps, strict=True)), limit)
    assert all(len(piece) <= limit for piece in pieces)
    assert all(any(word in piece for piece in pieces) for word in words)


def test_tfidf_has_scikit_learns_geometry():
    expected = 0
    for form, orders in (("NFC", (1, 3)), ("NFD", (2, 6))):
        spelt = [f" {unicodedata.normalize(form, ' '.join(text.split()))} " for text in COMMENTS[:60]]
        reference = TfidfVectorizer(analyzer="char", ngram_range=orders, sublinear_tf=True).fit(spelt[:40])
        expected += (reference.transform(spelt) @ reference.transform(spelt).T).toarray()
    texts = [" ".join(text.split()) for text in COMMENTS[:60]]
    found = Tfidf.fit(texts[:40]).transform(texts)
    np.testing.assert_allclose((found @ found.T).toarray(), expected, atol=0.02)


def test_identity_sentences_are_clean_grammatical_and_not_those_of_the_check():
    space = LabelSpace(("bad", "clean"), clean="clean")
    own = Labelled(COMMENTS, np.eye(2, dtype=bool)[np.arange(500) % 2], space, np.arange(500))
    hardened = with_identity_sentences(own, 1.0, seed=0)
    added = hardened.texts[500:]
    assert (
        len(added) == 500
        and hardened.targets[500:, 1].all()
        and hardened.shares()[0] == pytest.approx(1 / 3, abs=0.01)
    )
    assert not any(wrong in text for text in added for wrong in ("{", "무슬림가 ", "여자이 ", "난민를 "))
    checks = "".join(file.read_text(encoding="utf-8") for file in bundled("checks").iterdir())
    assert not any(" ".join(text.split()[-3:]) in checks for text in added)


def test_disguised_views_keep_everything_but_the_hangul():
    views = [disguised("BTS 오늘 경기 최고!", random.Random(seed)) for seed in range(20)]
    assert len(set(views)) > 5 and all(view.startswith("BTS ") and view.endswith("!") for view in views)
