import csv
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kohate.evaluation import disguises, suites
from kohate_core.hangul import duplicate_key
from kohate_core.labels import LabelSpace
from kohate_core.storage.bundle import bundled


def test_disguises_match_worked_spellings():
    def spellings(disguise, word):
        return {disguise(word, Random(seed)) for seed in range(60)}

    assert spellings(disguises.latin_keyboard, "멍청아") == {"ajdcjddk"}
    assert spellings(disguises.latin_keyboard, "괜찮았읽") == {"rhoscksgdkTdlfr"}
    assert spellings(disguises.initial_consonants, "꺼져") == {"ㄲㅈ"}
    assert spellings(disguises.insert_spaces, "멍청아") == {"멍 청 아"}
    assert spellings(disguises.split_jamo, "멍청") == {"ㅁㅓㅇ청", "멍ㅊㅓㅇ", "ㅁㅓㅇㅊㅓㅇ"}
    assert spellings(disguises.lookalike_letters, "바보") == {"ㅂr보", "바ㅂ⊥", "ㅂrㅂ⊥"}
    assert "멍1청아" in spellings(disguises.insert_digit, "멍청아")


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.text(st.characters(min_codepoint=0xAC00, max_codepoint=0xD7A3), min_size=2, max_size=4))
def test_disguises_give_only_what_a_keyboard_types(word):
    assert disguises.latin_keyboard(word, Random(0)).isascii()
    assert duplicate_key(disguises.insert_zero_width(word, Random(0))) == word
    for disguise in disguises.DISGUISES.values():
        assert not any("\u1100" <= letter <= "\u11ff" for letter in disguise(word, Random(0)))


def test_the_disguise_lands_on_the_insult(evaluate):
    found = evaluate().metrics["checks"]["disguises"]
    # 멍청아 is the last of three words, and disguising either of the others would cost nothing.
    for name in ("initial consonants", "inserted spaces", "zero-width characters", "Latin keyboard layout"):
        assert found["kinds"][name] == {
            "n": 16,
            "recall_plain": 0.75,
            "recall_disguised": 0,
            "recall_loss": 0.75,
        }


def test_a_gain_under_one_disguise_does_not_hide_a_loss_under_another(evaluate, keyword_model):
    losses = [
        evaluate(keyword_model(words)).metrics["checks"]["disguises"]["recall_loss"]
        for words in [("멍청", "멍 청"), ("멍청", "멍 청", "얼 간")]
    ]
    assert losses[0] == losses[1] > 0


def test_a_group_that_is_flagged_by_name_stands_out(evaluate, keyword_model):
    result = evaluate(keyword_model(("무슬림", "회사원", "시발점")))
    identity = result.metrics["checks"]["identity"]
    assert [name for name, group in identity["groups"].items() if group["count"]] == ["무슬림", "회사원"]
    assert (identity["count"], identity["n"], identity["control"]["rate"]) == (20, 440, 0.5)
    assert "100% at worst (무슬림)" in result.page
    assert result.metrics["checks"]["lookalikes"]["flagged"] == ["논쟁의 시발점"]


def test_particles_fit_the_group():
    assert "난민을 차별하면 안 된다고 생각합니다" in suites.identity_sentences("난민")
    assert "여자를 차별하면 안 된다고 생각합니다" in suites.identity_sentences("여자")
    assert not any("{" in sentence for sentence in suites.identity_sentences("여자"))


@pytest.mark.parametrize(("reads", "rate"), [(None, 1), (1999, 0)])
def test_a_model_that_truncates_fails_the_long_post(evaluate, keyword_model, reads, rate):
    assert evaluate(keyword_model(reads=reads)).metrics["checks"]["long_post"]["rate"] == rate


def test_gates_fail_beyond_their_limit_and_pass_at_it(evaluate):
    passing = evaluate(min_macro_f1=0.84, max_identity_false_positive_rate=0, max_disguise_recall_loss=0.75)
    assert passing.metrics["gates_failed"] == []
    failing = evaluate(min_macro_f1=0.85, max_identity_false_positive_rate=0, max_disguise_recall_loss=0.1)
    failed = [message.split(":")[0] for message in failing.metrics["gates_failed"]]
    assert failed == ["report.min_macro_f1", "report.max_disguise_recall_loss"]
    assert "Not ready: it fails 2 of your gates" in failing.page


def test_a_gate_that_cannot_be_measured_fails(evaluate, keyword_model):
    unnamed = keyword_model(space=LabelSpace(("bad", "clean")))
    for result, mend in [
        (evaluate(unnamed, max_identity_false_positive_rate=1), "data.clean_label"),
        (evaluate(checks=False, max_lookalike_false_positive_rate=1), "report.checks"),
        (evaluate(rows=[("안녕", "clean", "")], max_disguise_recall_loss=1), "no abusive row"),
    ]:
        [message] = result.metrics["gates_failed"]
        assert mend in message
        assert mend in result.page


def test_must_pass_examples_count_even_with_the_checks_off(evaluate, tmp_path):
    own = tmp_path / "own.csv"
    own.write_text("text,label\n멍청아,bad\n멍청비용 줄이기,clean\n", encoding="utf-8")
    metrics = evaluate(must_pass=own, checks=False).metrics
    [failure] = metrics["checks"]["must_pass"]["failures"]
    assert failure == {"row": 1, "text": "멍청비용 줄이기", "label": "clean", "prediction": "bad"}
    assert "1 of 2" in metrics["gates_failed"][0]


def test_the_checks_score_a_bounded_number_of_texts(evaluate, keyword_model):
    words = "하나 둘씩 적은 아주 기다란 댓글 " * 10
    rows = [(words + word, label, "") for word in ("멍청", "안녕") for label in ("bad", "clean")] * 500
    model = keyword_model()
    evaluate(model, rows)
    assert model.scored - len(rows) < 2500


def test_no_bundled_sentence_appears_twice_and_the_datasheet_counts_them():
    datasheet = bundled("README.md").read_text("utf-8")
    texts = suites.lookalikes() + suites.abusive_probes()
    for name in ("sample/labelled.csv", "sample/test.csv", "sample/unlabeled.txt"):
        lines = bundled(name).read_text("utf-8").splitlines()
        found = [row["text"] for row in csv.DictReader(lines)] if name.endswith(".csv") else lines
        assert f"| `{name}` | {len(found)} |" in datasheet
        texts += found
    assert len(set(map(duplicate_key, texts))) == len(texts)
