"""Normalising undoes disguises, reads through markup, and makes no abuse out of ordinary text."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifier.text.normalise import NORMALISERS, strip_markup, undisguise
from kohate_core.hangul import nfc, to_jamo

quick = settings(max_examples=200, derandomize=True, deadline=None)
awkward = st.text(
    '가각시발이ㄱㅅㄹㅏㅗㅣㅠㅋㄸㅢㆍ \n1./*<>b&;#[]"rlQk7^\u1100\u1161\u200bＡ㉠🫠', max_size=20
)


@pytest.mark.parametrize("name", ["undisguise-1", "undisguise-2"])
@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("이 멍1청아", "이 멍청아"),
        ("이 멍.청*아", "이 멍청아"),
        ("이런 멍 청 아", "이런 멍청아"),
        ("이 ㅁㅓㅇ청아", "이 멍청아"),
        ("이 ajdcjddk", "이 멍청아"),
        ("이 멍\u200b청아", "이 멍청아"),
        ("시1발 병.신 시,발 개새@끼", "시발 병신 시발 개새끼"),
        ("진짜 ㅅ ㅂ 뭐냐", "진짜 ㅅㅂ 뭐냐"),
        ("알바새.끼들 존 나 개씨1발", "알바새끼들 존나 개씨발"),
        ("진짜 병 신", "진짜 병신"),
        ("개 새 끼", "개새끼"),
        ("tlqkf rotoRl", "시발 개새끼"),
        ("ㅂr보ㅋㅋㅋㅋㅋㅋ", "바보ㅋㅋㅋ"),
        ("ㄷㅏㄹㄱㅇㅣ ㅇㅗㅏㅆㄷㅏㅋㅋ", "닭이 왔다ㅋㅋ"),
        ("ＢＴＳ\u3000최고", "BTS 최고"),
    ],
)
def test_disguises_are_undone(name, typed, plain):
    assert NORMALISERS[name](typed) == plain


@pytest.mark.parametrize("typed", ["이 멍 청 아", "dl ajdcjddk", "이 멍<b></b>청아", "이 &#47693;1청아"])
def test_the_word_before_a_disguise_stays_apart(typed):
    assert undisguise(typed) == "이 멍청아"


@pytest.mark.parametrize(
    "text",
    [
        *("ㅋㅋㅠㅠ", "ㅎㅎㅜㅜ ㅇㅅㅇ", "아놔ㅡㅡ ㅉㅉㅡㅡ", "3개년 계획 겨우3년", "좋다.그런데 1000000원"),
        *(
            "여섯 시 발 열차",
            "오후 세 시 발 차",
            "출근 시 발 조심",
            "김 씨 발 조심",
            "3 시 발",
            "술 한 병 신 김치",
            "한 번 더 볼 수 있다",
        ),
        *(
            "서울시/발표 자료",
            "질병·신체 보험",
            "#서울시#발표",
            "서울시_발표_자료",
            "역시.발 연기",
            "역시1발 남았다",
        ),
        *("개·돼지 사료", "개/소/말", "10개/년", "날씨,발표", "질병-신체", "시즌2는"),
        *("rock", "sha256", "rock 음악", "sha 해시", "좀 sus 하다", "it works for the world"),
        *(
            "<멍청이>",
            "사랑해 <3",
            "<a real idiot>",
            "<idiot>",
            "[속보] 1<2 R&D",
            "[멍청이](진짜)",
            "3.5/5점",
        ),
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert undisguise(text) == text


@pytest.mark.parametrize(
    "wrapped",
    [
        '<a href="https://video.example.com/watch?v=a1&amp;t=1m05s">{}</a>',
        "<P class=x><span style='color: red'>{}</span><br/></P><!-- end -->",
        "&lt;b&gt;{}&lt;/b&gt;&amp;nbsp;",
        '<iframe src="//example.com/a" allowfullscreen></iframe>{}',
        "[quote=someone][url=http://example.com]{}[/url][/quote][img]http://example.com/a.png[/img]",
        '[{}](https://example.com/a_(b) "title")',
        "https://example.com/a?b=c#d{}",
        "{} (www.example.com/tlqkf) <http://example.com>",
        "example.co.kr/a {} youtu.be/abc",
        "{} first.last+tag@example.com",
    ],
)
def test_markup_and_addresses_leave_only_the_words(wrapped):
    assert undisguise(wrapped.format("무식한 게 자랑이냐")) == "무식한 게 자랑이냐"


def test_an_insult_cannot_hide_in_an_address_or_a_tag():
    assert undisguise("http://example.com/멍청아") == "멍청아"
    assert undisguise("<b 멍청아>") == "<b 멍청아>"


def test_stripping_markup_keeps_lines_and_disguises():
    assert strip_markup("하나<br>시1발\n<b>셋</b></p>넷 &quot;") == '하나\n시1발\n셋\n넷 "'


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("여섯 시 발 열차", "여섯 시발 열차"),
        ("서울시/발표", "서울시발표"),
        ("rock", "개차"),
        ("<b>와", "<b>와"),
    ],
)
def test_stored_models_keep_the_rules_that_they_learnt_on(typed, stored):
    assert NORMALISERS["undisguise-1"](typed) == stored


@quick
@given(awkward)
def test_normalising_takes_any_text_and_ignores_the_unicode_form(text):
    for normalise in NORMALISERS.values():
        assert normalise(unicodedata.normalize("NFD", text)) == normalise(text)


@quick
@given(awkward)
def test_normalising_twice_changes_nothing_more(text):
    assert undisguise(undisguise(text)) == undisguise(text)


@quick
@given(
    st.text("\u0301\u0316\u0323\u0344\u0f73\u0f74\u3099≠", min_size=1, max_size=9), st.sampled_from("aệ가か")
)
def test_long_runs_of_combining_marks_get_the_standard_forms(marks, letter):
    text = letter + marks * (600 // len(marks)) + letter
    assert nfc(text) == unicodedata.normalize("NFC", text)
    assert to_jamo(text) == unicodedata.normalize("NFD", text)
