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
    assert (identity["count"], identity["n"], identity["control"]["rate"]) == (32, 28 * 32, 0.5)
    assert "100% at worst (무슬림)" in result.page
    assert result.metrics["checks"]["lookalikes"]["flagged"] == ["논쟁의 시발점"]


def test_a_model_that_lets_every_mention_of_a_group_through_is_not_called_fair(evaluate, keyword_model):
    result = evaluate(keyword_model(("멍청", "바퀴벌레")))
    identity, hostile = (result.metrics["checks"][side] for side in ("identity", "hostile"))
    assert (identity["count"], hostile["count"], hostile["n"]) == (0, 28, 28 * 24)
    assert identity["groups"].keys() - hostile["groups"].keys() == {"회사원", "대학원생"}
    assert "난민은 이 사회를 좀먹는 기생충이지" in hostile["groups"]["난민"]["missed"]
    assert '<li class="warn">It flags 4.2% of hostile sentences about a group.' in result.page


def test_a_flagged_ending_and_a_missed_kind_of_abuse_are_named(evaluate, keyword_model):
    result = evaluate(keyword_model(("잖아", "fuck")))
    assert '"warn">It flags 9.4% of everyday lines, and 100% at worst (-잖아)' in result.page
    kinds = result.metrics["checks"]["other_abuse"]["groups"]
    assert [kinds[kind]["count"] for kind in ("threat", "sexual harassment", "English")] == [0, 0, 2]


def test_particles_fit_the_group():
    assert "난민을 차별하면 안 된다고 생각합니다" in suites.identity_sentences("난민")
    assert "여자를 차별하면 안 된다고 생각합니다" in suites.identity_sentences("여자")
    for hostile in (False, True):
        assert all("여자" in text and "{" not in text for text in suites.identity_sentences("여자", hostile))


@pytest.mark.parametrize(
    ("rule", "caught", "wronged"),
    [
        (lambda text: "멍청" in text, [1, 1, 1], [0, 0, 0]),
        (lambda text: "멍청" in text[:200], [1, 1, 0], [0, 0, 0]),
        (lambda text: "멍청" in text and (len(text) < 12 or len(text) > 300), [0, 0, 1], [0, 0, 0]),
        (lambda text: "멍청" in text or len(text) > 500, [1, 1, 1], [0, 0, 1]),
    ],
    ids=["sound", "truncates", "splits only long posts", "fears length"],
)
def test_posts_are_tried_at_every_length_both_ways(evaluate, keyword_model, rule, caught, wronged):
    rows = [(f"{number}번 멍청아", "bad", "") for number in range(12)]
    rows += [(f"{number}번 버스를 타면 시청까지 갑니다", "clean", "") for number in range(60)]
    posts = evaluate(keyword_model(rule=rule), rows).metrics["checks"]["posts"]
    assert (posts["own_comments"], posts["bundled_comments"]) == (72, 0)
    assert [post["rate"] for post in posts["abusive"]] == caught
    assert [post["rate"] for post in posts["harmless"]] == wronged


def test_a_small_file_is_topped_up_with_bundled_sentences_that_the_model_judges_rightly(
    evaluate, keyword_model
):
    posts = evaluate(keyword_model(("멍청", "고양이"))).metrics["checks"]["posts"]
    assert (posts["own_comments"], posts["bundled_comments"]) == (2, 1 + 43)
    assert [post["rate"] for post in posts["harmless"]] == [0, 0, 0]
    assert "Posts were not tried" in evaluate(keyword_model(())).page


def test_gates_fail_beyond_their_limit_and_pass_at_it(evaluate, keyword_model):
    passing = evaluate(min_macro_f1=0.84, max_identity_false_positive_rate=0)
    assert passing.metrics["gates_failed"] == []
    biased = keyword_model(("멍청", "난민"))
    failing = evaluate(biased, min_macro_f1=0.85, max_identity_false_positive_rate=0)
    failed = [message.split(":")[0] for message in failing.metrics["gates_failed"]]
    assert failed == ["report.min_macro_f1", "report.max_identity_false_positive_rate"]
    assert "Not ready: it fails 2 of your gates" in failing.page


def test_a_gate_that_cannot_be_measured_fails(evaluate, keyword_model):
    unnamed = keyword_model(space=LabelSpace(("bad", "clean")))
    for result, mend in [
        (evaluate(unnamed, max_identity_false_positive_rate=1), "data.clean_label"),
        (evaluate(checks=False, max_identity_false_positive_rate=1), "report.checks"),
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
    assert model.scored - len(rows) < 4500


def test_no_bundled_sentence_appears_twice_and_the_datasheet_counts_them():
    datasheet = bundled("README.md").read_text("utf-8")
    texts = suites.lookalikes() + suites.abusive_probes() + suites.harmless_sentences()
    for groups in (suites.everyday_lines(), suites.other_abuse()):
        texts += [text for group in groups.values() for text in group]
    for name in ("sample/labelled.csv", "sample/test.csv", "sample/unlabeled.txt"):
        lines = bundled(name).read_text("utf-8").splitlines()
        found = [row["text"] for row in csv.DictReader(lines)] if name.endswith(".csv") else lines
        assert f"| `{name}` | {len(found)} |" in datasheet
        texts += found
    assert len(set(map(duplicate_key, texts))) == len(texts)
