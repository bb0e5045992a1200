"""Faults that users have reported against other augmenters."""

import unicodedata

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

import kohate
from augment.edits import restore
from augment.filters import FILTERS
from kohate import Augmenter
from tests.support import COMMENTS, LABELLED, QUICK, UNLABELED, read_jsonl, tiny_model, write_csv

TOKENIZERS = ("electra", "uncased", "xlm-roberta", "roberta")
# A random model spreads its probability thinly.
LOOSE = {"filters": [name for name in FILTERS if name not in ("improbable", "fragment")], "candidates": 200}


@pytest.fixture(scope="module", params=TOKENIZERS)
def loose(request, tiny):
    return Augmenter.from_pretrained(tiny(request.param), views=4, rate=0.4, **LOOSE)


def offering(folder, offers, **options):
    return Augmenter.from_pretrained(
        tiny_model(folder, "electra", offers=offers), **{"rate": 1, "views": 1, "temperature": 0} | options
    )


def assert_lossless(source, view):
    letters = list(source)
    for start, end, old, new in reversed(view.edits):
        assert source[start:end] == old != new
        letters[start:end] = new
    assert "".join(letters) == view.text
    assert all(a.end <= b.start for a, b in zip(view.edits, view.edits[1:], strict=False))
    assert restore(view.text, view.edits) == source


def edited(views):
    return [edit for view in views for edit in view.edits]


def test_only_the_listed_edits_change(loose):
    source = "BTS 신곡(3.5점)...  별로임!!\n다음엔 OK?"
    (views,) = loose.views(source)
    assert edited(views)
    for view in views:
        assert_lossless(source, view)
        assert "(3.5점)" in view.text and "  " in view.text and "\n" in view.text


def test_rate_zero_returns_the_input(tiny):
    assert (
        Augmenter.from_pretrained(tiny("bert"), rate=0, **LOOSE)("오늘  경기\n최고")
        == ["오늘  경기\n최고"] * 2
    )


@pytest.mark.parametrize("family", ["electra", "xlm-roberta"])
def test_rare_characters_and_protected_words_stay(tiny, family):
    views = Augmenter.from_pretrained(tiny(family), rate=1, protect=["경기"], **LOOSE)(
        "뷁쀍 🫠 오늘 경기 𠮷 최고"
    )
    for view in views:
        assert view.startswith("뷁쀍 🫠 ") and " 경기 𠮷 " in view and "UNK" not in view.upper()
        assert len(view.split()) == 6 and view != "뷁쀍 🫠 오늘 경기 𠮷 최고"


def test_with_every_candidate_refused_the_original_stays(tmp_path):
    ((view,),) = offering(tmp_path, {"!": 1, "[UNK]": 1, "Good": 1}).views("배송이 너무 느려요", explain=True)
    assert (view.text, view.edits) == ("배송이 너무 느려요", ())
    reasons = {candidate.text: candidate.rejected_by for candidate in dict(view.candidates)["너무"][:3]}
    assert (reasons["!"], reasons["[UNK]"], reasons["Good"]) == ("symbol", "special", "script")


@pytest.mark.parametrize("source", ["여기 [MASK] 라고 적혀 있네", "여기 a <mask> b [SEP] </s> 있네"])
def test_typed_special_tokens_are_text(loose, source):
    (views,) = loose.views(source)
    assert edited(views)
    for view in views:
        assert_lossless(source, view)
        assert all(
            view.text.count(mark) == source.count(mark) for mark in ("[MASK]", "<mask>", "[SEP]", "</s>")
        )


def test_a_continuation_piece_never_starts_a_word(tmp_path):
    augmenter = offering(tmp_path, {"##다": 2, "사과": 1}, rate=0.1, views=2)
    (views,) = augmenter.views("어처구니없는 판정이었다 ##축구", explain=True)
    assert views[0].text == "어처구니없는 사과 ##축구"
    assert views[0].candidates[0][1][0].rejected_by == "word_boundary"
    assert all(view.text.endswith(" ##축구") and view.text.count("#") == 2 for view in views)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_no_syllable_is_split_and_capitals_stay(tiny, form):
    source = unicodedata.normalize(form, "한글 댓글 Good")
    augmenter = Augmenter.from_pretrained(tiny("uncased"), views=8, protect=["Good"], **LOOSE)
    (views,) = augmenter.views(source)
    assert edited(views) and all(view.text.endswith(" Good") for view in views)
    for edit in edited(views):
        assert all("가" <= letter <= "힣" for letter in unicodedata.normalize("NFC", edit.old) + edit.new)
        assert unicodedata.normalize("NFC", source[: edit.end]) in ("한", "한글", "한글 댓", "한글 댓글")


def test_long_text_is_edited_throughout(loose):
    source = "오늘도 비가 온다. " * 400 + "끝표시"
    view = loose.views(source)[0][0]
    assert_lossless(source, view)
    assert {edit.start * 10 // len(source) for edit in view.edits} == set(range(10))


@pytest.mark.parametrize("temperature", [0, 1.0])
def test_views_do_not_depend_on_the_batch(tiny, temperature):
    def augmenter(**options):
        return Augmenter.from_pretrained(tiny("bert"), views=3, temperature=temperature, **LOOSE | options)

    rows, alone = COMMENTS[:50], augmenter(batch_tokens=1)
    together = augmenter()(rows)
    assert together == [alone(row) for row in rows] != augmenter(seed=1)(rows)
    assert all(len({row, *views}) == 4 for row, views in zip(rows, together, strict=True))


def test_labels_and_negations_are_safe_by_default(tmp_path):
    rows = [("저 멍청이 또 왔네", "bad"), ("이주민을 차별하면 안 된다", "clean")]
    model = tiny_model(tmp_path / "model", "electra", offers={"친구": 1, "꼭": 1, "사과": 1})
    kohate.augment(write_csv(tmp_path / "in.csv", rows), tmp_path / "out.jsonl", model=model, views=8, rate=1)
    views = read_jsonl(tmp_path / "out.jsonl")
    assert all("멍청이" in view["text"] for view in views[:8]) and views[0]["edits"]
    assert all(" 안 " in view["text"] for view in views[8:]) and views[8]["edits"]
    assert "멍청이" not in Augmenter.from_pretrained(model, rate=1)(rows[0][0])[0]


@pytest.mark.parametrize("label", ["clean", None])
def test_a_fill_may_not_bring_in_another_label(tmp_path, label):
    rows = [(f"{text} 멍청이", "bad") for text in COMMENTS[:20]] + [
        (text, "clean") for text in COMMENTS[20:60]
    ]
    offers = {"멍청이": 2, "끝표시": 1}
    safe = offering(tmp_path / "m", offers, labelled=write_csv(tmp_path / "in.csv", rows))
    assert "멍청이" in offering(tmp_path / "m", offers)("오늘도 비가 온다")[0]
    (view,) = safe("오늘도 비가 온다", label)
    assert "멍청이" not in view and "끝표시" in view
    assert "멍청이" in safe("오늘도 비가 온다", "bad")[0]


def test_a_fill_may_not_bring_in_a_negation(tmp_path):
    assert offering(tmp_path, {"안": 2, "못": 2, "꼭": 1}, protect=["비가 온다"])("오늘도 비가 온다") == [
        "꼭 비가 온다"
    ]


def test_odd_rows_get_their_views_and_stay_strings(tmp_path, tiny):
    texts = ["", "   ", "ㅋ", "!!!", "NA", "null", "007"]
    source = write_csv(tmp_path / "in.csv", list(enumerate(texts)), ("id", "text"))
    kohate.augment(source, tmp_path / "out.jsonl", model=tiny("bert"), views=3)
    rows = read_jsonl(tmp_path / "out.jsonl")
    assert [(row["source_row"], row["view"]) for row in rows] == [(r, v) for r in range(7) for v in range(3)]
    assert [row["text"] for row in rows if not row["edits"]] == [
        texts[r["source_row"]] for r in rows if not r["edits"]
    ]
    assert all(isinstance(row["text"], str) for row in rows) and rows[-1]["text"] == "007"


def test_a_short_comment_gets_a_mask(tmp_path):
    ((view,),) = offering(tmp_path, {"사과": 1, "친구": 1}, rate=0.1).views("오늘도 비가 온다 한글 댓글")
    assert len(view.edits) == 1


def test_addresses_mentions_and_numbers_stay(loose):
    kept = ["https://example.com/경기?a=b", "@오늘_good", "12,500원", "me@example.org"]
    (views,) = loose.views("오늘 {} 경기 {} 최고 {} 댓글 {}".format(*kept))
    assert edited(views) and all(part in view.text for view in views for part in kept)


def test_a_discriminator_is_refused_until_mlm_has_trained_it(tmp_path, tiny, cli):
    code, _, error = cli("augment", LABELLED, "--model", tiny("discriminator"), "--out", tmp_path / "out.csv")
    assert code == 2 and f"kohate mlm CORPUS --model {tiny('discriminator')}" in error
    kohate.mlm(UNLABELED, tmp_path / "mlm", model=tiny("discriminator"), settings=QUICK)
    assert cli("augment", LABELLED, "--model", tmp_path / "mlm", "--out", tmp_path / "out.csv")[0] == 0


PIECES = ["오늘", "경기", "최고", "댓글", "한", "ㅋㅋ", "ㅠ", "Good", "ß", "İ", "!", "...", "3", "뷁", "##"]
PIECES += ["🫠", "👍🏽", "👩\u200d👧", "🇰🇷", "❤\ufe0f", "é", " ", "  ", "\n", "\t", "\u00a0", "\u200b"]
PIECES += ["\u3000", "\u0301", "\u1100", "\u11a8", "\x00", unicodedata.normalize("NFD", "한글 댓글")]


@pytest.fixture(scope="module", params=["replace", "insert", "delete-swap"])
def each_operation(request, tiny):
    return [
        Augmenter.from_pretrained(tiny(family), operation=request.param, rate=0.6, **LOOSE)
        for family in TOKENIZERS
    ]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), min_size=1, max_size=6))
def test_every_view_is_its_source_with_exactly_the_listed_edits(each_operation, sources):
    for augmenter in each_operation:
        for source, views in zip(sources, augmenter.views(sources), strict=True):
            boundaries = {0, *(match.end() for match in regex.finditer(r"\X", source))}
            for view in views:
                assert_lossless(source, view)
                assert all({edit.start, edit.end} <= boundaries for edit in view.edits)
                assert not any(letter.isspace() for edit in view.edits for letter in edit.old)
