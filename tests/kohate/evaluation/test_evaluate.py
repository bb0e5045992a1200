import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import kohate
from classifier.decisions.policy import Policy
from kohate.evaluation.evaluate import check_report_inputs, evaluate_model
from kohate.evaluation.figures import precision_recall, reliability
from kohate.evaluation.settings import ReportSettings
from kohate_core.corpus import DataSettings
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled, LabelSpace

STORED = Path(__file__).parents[2] / "fixtures" / "format-1" / "linear"
MULTI = LabelSpace(("bad", "clean", "spam"), multi_label=True, clean="clean")


def predictions(out):
    with (out / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_files_hold_the_worked_figures(evaluate):
    result = evaluate(context={"data": {"rows": np.int64(7)}, "file": Path("a"), "loss": float("nan")})
    metrics = result.metrics
    assert json.loads((result.out / "metrics.json").read_text("utf-8")) == metrics
    assert (metrics["n"], metrics["accuracy"], metrics["confusion"]) == (40, 0.85, [[12, 4], [2, 22]])
    assert metrics["macro_f1"] == pytest.approx((24 / 30 + 44 / 50) / 2)
    assert metrics["run"] == {"data": {"rows": 7}, "file": "a", "loss": None}
    rows = predictions(result.out)
    assert list(rows[0]) == ["text", "label", "board", "prediction", "scores", "action"]
    assert [row["prediction"] == "bad" for row in rows] == ["멍청" in row["text"] for row in rows]


def test_results_by_column_skip_the_unlabeled_row(evaluate):
    news, games = evaluate(by="board").metrics["by"]["board"]
    assert (news["value"], news["n"], news["macro_f1"]) == ("news", 34, 1)
    assert (games["n"], games["macro_f1"], games["false_positives"]["count"]) == (6, 0, 2)


def test_rare_values_of_a_column_are_pooled(evaluate):
    groups = evaluate(rows=[("글", "clean", str(board)) for board in range(50)], by="board").metrics["by"]
    assert [group["n"] for group in groups["board"]] == [1] * 20 + [30]


def test_another_model_is_compared_by_label_name(evaluate, keyword_model):
    perfect = keyword_model(("멍청아", "얼간이"), LabelSpace(("clean", "bad"), clean="clean"))
    result = evaluate(others={"rival": perfect})
    assert result.metrics["others"]["rival"]["macro_f1"] == 1
    assert result.metrics["others"]["rival"]["paired"]["difference"] == pytest.approx(-0.16)
    assert "It trails rival by 16.0 points" in result.page


def test_mistakes_in_the_request_are_refused_before_scoring(evaluate, keyword_model, tmp_path):
    model = keyword_model()
    for request, message in [
        ({"by": "bord"}, "Did you mean 'board'"),
        ({"by": "text", "hide_text": True}, "hide_text"),
        ({"others": {"rival": keyword_model(space=MULTI)}}, "rival.*spam"),
        ({"must_pass": tmp_path / "absent.csv"}, "absent.csv"),
    ]:
        with pytest.raises(KohateError, match=message):
            evaluate(model, **request)
    assert model.scored == 0
    assert not (tmp_path / "out").exists()


def test_rows_without_a_table_can_be_evaluated_but_not_broken_down(keyword_model, tmp_path):
    model, data = keyword_model(), DataSettings()
    test = Labelled(["멍청아"], np.array([[False, True]]), LabelSpace(("clean", "bad")), np.array([5]))
    assert evaluate_model(model, None, test, tmp_path, ReportSettings(), data)["accuracy"] == 1
    assert predictions(tmp_path)[0]["label"] == "bad"
    with pytest.raises(KohateError, match=r"report\.by"):
        check_report_inputs(None, test, ReportSettings(by="board"), data)


def test_thresholds_are_applied_and_measured(evaluate, keyword_model):
    result = evaluate(keyword_model(policy=Policy(review_threshold=0.1, block_threshold=0.8)))
    measured = result.metrics["decisions"]["measured"]
    assert (measured["block_per_10k"], measured["review_per_10k"]) == pytest.approx((3500, 6500))
    assert measured["block_precision"] == pytest.approx(12 / 14)
    assert [row["action"] for row in predictions(result.out)].count("block") == 14


def test_the_headline_counts_what_the_thresholds_hold_even_where_labels_differ(evaluate, keyword_model):
    metrics = evaluate(keyword_model(policy=Policy(review_threshold=0.1, one_threshold=False))).metrics
    assert metrics["accuracy"] == 0.85
    assert metrics["false_positives"]["rate"] == metrics["checks"]["identity"]["rate"] == 1


def test_an_abuse_rate_reweights_the_outcome_in_place_of_the_stored_one(evaluate, keyword_model):
    model = keyword_model(policy=Policy(review_threshold=0.5, abuse_rate=0.2))
    for given, rate in [(None, 0.2), (0.04, 0.04)]:
        measured = evaluate(model, abuse_rate=given, checks=False).metrics["decisions"]["measured"]
        assert measured["review_per_10k"] == pytest.approx(10_000 * (rate * 12 / 16 + (1 - rate) * 2 / 24))


def test_two_rows_give_no_interval(evaluate, keyword_model):
    rows = [("멍청아", "bad", "a")] * 2 + [("안녕", "clean", "a")] * 300
    result = evaluate(rows=rows, by="board", others={"rival": keyword_model(())}, checks=False)
    metrics = result.metrics
    assert metrics["macro_f1_interval"] is metrics["by"]["board"][0]["macro_f1_interval"] is None
    assert metrics["per_class"]["bad"]["f1_interval"] is metrics["abuse_recall"]["interval"] is None
    assert metrics["others"]["rival"]["paired"]["low"] is None
    assert metrics["false_positives"]["interval"][1] > 0
    assert "too few to judge" in result.page and "It beats" not in result.page


def test_a_loaded_model_is_evaluated_with_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, texts = kohate.Classifier.load(STORED), ["이 멍청아", "좋은 아침"]
    labelled = pa.table({"text": texts, "label": [one.label for one in model.predict(texts)]})
    settings = {"report.checks": False, "decisions.abuse_rate": 0.03}
    metrics = kohate.evaluate(model, labelled, against=model, settings=settings)
    assert metrics["accuracy"] == metrics["others"]["other model"]["accuracy"] == 1
    assert metrics["decisions"]["site_abuse_rate"] == 0.03
    held = sum(one.action != "allow" for one in model.predict(texts))
    assert kohate.evaluate(model, texts)["flagged"]["count"] == held
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,label\n", {}, "no rows"),
        ("text\n안녕\n", {"label_column": "판정"}, "no column '판정'"),
        ("text,label\n안녕,\n", {"settings": {"report.min_macro_f1": 0.5}}, "min_macro_f1 needs labels"),
        ("text\n안녕\n", {"settings": {"decisions.abuse_rate": 0.1}}, "abuse_rate"),
    ],
)
def test_a_file_that_cannot_answer_the_request_is_refused(tmp_path, content, options, message):
    (tmp_path / "rows.csv").write_text(content, encoding="utf-8")
    with pytest.raises(KohateError, match=message):
        kohate.evaluate(STORED, tmp_path / "rows.csv", tmp_path / "out", **options)


def test_multi_label_evaluation(evaluate, keyword_model):
    rows = [("멍청아 사세요", "bad,spam", ""), ("멍청아", "bad", ""), ("안녕", "clean", "")]
    result = evaluate(keyword_model(space=MULTI), rows)
    assert result.metrics["macro_f1"] == pytest.approx(2 / 3)
    # The first row ranks its two labels first and third.
    assert result.metrics["lrap"] == pytest.approx(((1 + 2 / 3) / 2 + 1 + 1) / 3)
    assert "labelled bad, spam · predicted bad" in result.page


def test_evaluate_and_predict_agree_on_bare_links(tmp_path):
    model, texts = kohate.Classifier.load(STORED), ["https://example.com/a", "<br>", "이 멍청아", "좋은 아침"]
    model.policy = Policy(review_threshold=0.001)
    model.manifest = model.manifest.model_copy(update={"normalisation": "undisguise-2"})
    actions = [one.action for one in model.predict(texts)]
    rows = pa.table({"text": texts, "label": ["clean", "clean", "bad", "clean"]})
    kohate.evaluate(model, rows, tmp_path, settings={"report.checks": False})
    assert [row["action"] for row in predictions(tmp_path)] == actions == ["allow"] * 2 + ["review"] * 2
    assert kohate.evaluate(model, texts)["flagged"]["count"] == 2


COMPARED = [("멍청아", "bad", "")] * 30 + [("얼간이", "bad", "")] * 30 + [("안녕", "clean", "")] * 150
COMPARED += [("택배", "clean", "")] * 30


@pytest.mark.parametrize(
    ("new", "old", "result", "recalls", "shown"),
    [
        (("멍청", "얼간"), ("멍청", "택배"), "better", (1, 0.5, 0.5), "It is better than old."),
        (("멍청", "택배"), ("멍청", "얼간"), "worse", (0.5, 1, 1), "<h2>Keep old: this model is worse"),
        (("멍청",), ("멍청", "얼간"), "no better", (0.5, 0.5, 1), "recall falls from 100% with old to 50%"),
    ],
)
def test_the_verdict_compares_with_an_earlier_model_at_the_same_load(
    evaluate, keyword_model, new, old, result, recalls, shown
):
    earlier = keyword_model(old, LabelSpace(("spam", "clean", "bad"), clean="clean"))
    report = evaluate(keyword_model(new), COMPARED, earlier={"old": earlier}, checks=False)
    figures = report.metrics["earlier"]["old"]
    assert (
        tuple(figures[key]["abuse_recall"]["rate"] for key in ("new", "same_load", "own_threshold"))
        == recalls
    )
    assert figures["result"] == result and shown in report.page


def test_a_lower_threshold_is_no_improvement(evaluate, keyword_model):
    timid = keyword_model(policy=Policy(review_threshold=0.99))
    report = evaluate(keyword_model(), COMPARED, earlier={"old": timid}, checks=False)
    assert "<h2>These rows do not show that it is better than old" in report.page


def test_rows_that_either_model_was_trained_on_are_left_out(evaluate, keyword_model):
    for seen, rows, result in [(("얼간이",), 210, "no better"), (("얼간이", "멍청아"), 180, None)]:
        earlier = {"old": keyword_model(("얼간", "멍청"), trained_on=seen)}
        figures = evaluate(rows=COMPARED, earlier=earlier, checks=False).metrics["earlier"]["old"]
        assert (figures["n"], figures["result"]) == (rows, result)
    report = evaluate(
        keyword_model(trained_on=("택배",)), COMPARED, earlier={"old": keyword_model()}, checks=False
    )
    assert report.metrics["earlier"]["old"]["left_out"] == 30


def test_both_reports_count_categories_and_apply_their_rules(evaluate, watch, keyword_model):
    policy = Policy(review_threshold=0.5, allow=("profanity",), hold_thresholds={"threat": 0.8})
    model = keyword_model(policy=policy, category_words={"profanity": "실수", "threat": "얼간", "age": "온"})
    report = evaluate(model, checks=False)
    assert report.metrics["accuracy"] == 1 and "Threats: held from a probability of 0.80" in report.page
    age = report.metrics["targets"]["age"]
    assert (age["count"], age["flagged"]["count"], age["abusive"]["count"]) == (38, 16, 16)
    traffic = watch({"text": ["얼간이", "멍청한 실수", "안녕"]}, model).metrics
    counts = {name: (one["count"], one["flagged"]["count"]) for name, one in traffic["categories"].items()}
    assert (counts["threat"], counts["profanity"], counts["hate"]) == ((1, 1), (1, 0), (0, 0))
    without = evaluate(checks=False)
    assert without.metrics["categories"] is None and "does not score categories" in without.page


def test_curves_match_worked_points():
    hits, scores = np.array([True, False, True, False]), np.array([0.9, 0.7, 0.3, 0.1])
    np.testing.assert_allclose(precision_recall(hits, scores), [(0.5, 1), (0.5, 0.5), (1, 2 / 3), (1, 0.5)])
    np.testing.assert_allclose(reliability(hits, scores), [(0.2, 0.5), (0.8, 0.5)])


def test_the_settings_import_nothing_heavy():
    code = "import sys, kohate.evaluation.settings; sys.exit(bool({'numpy', 'jinja2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
