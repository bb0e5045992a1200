import html
import json
import os
import re
import shutil
import subprocess

import pytest

from classifier.decisions.policy import Policy
from classifier.decisions.settings import DecisionSettings
from kohate.evaluation import suites
from kohate.evaluation.mistakes import marked_pieces

HOSTILE = '<script>document.title="run"</script><img src=x> 50% & _x_ 멍청'
HISTORY = [{"step": 1, "loss": 0.9}, {"step": 2, "loss": float("nan"), "validation_macro_f1": 0.7}]


def headline(page):
    return re.search("<h2>(.*?)</h2>", page).group(1)


def test_the_word_behind_an_error_is_marked(evaluate):
    assert "나는 가끔 <mark>멍청한</mark> 실수를 한다" in evaluate().page


@pytest.mark.parametrize(
    "text", ["", " ", "멍청", "가나다라마바멍청사아자차카타", "좋은 글 " * 900 + "멍청\n끝"]
)
def test_marking_keeps_the_whole_text(keyword_model, text):
    [pieces] = marked_pieces(keyword_model(), [text])
    assert "".join(piece for piece, _ in pieces) == text
    assert ["멍청" in piece for piece, marked in pieces if marked] == [True] * ("멍청" in text)


def test_hide_text_leaves_the_comments_out_of_every_file(evaluate, tmp_path):
    own = tmp_path / "own.csv"
    own.write_text("text,label\n멍청비용,clean\n", encoding="utf-8")
    for hide_text in (False, True):
        out = evaluate(hide_text=hide_text, must_pass=own, by="board").out
        shown = [bool(re.search("멍청|얼간|택배", file.read_text("utf-8"))) for file in out.iterdir()]
        assert shown == [not hide_text] * 3


def test_the_verdict_follows_the_evidence(evaluate, keyword_model):
    rows = [("멍청아", "bad", ""), ("안녕", "clean", "")] * 100
    # Enough spellings of the one insult to see through every disguise.
    spellings = ("멍", "ㅁㅓ", "口", "ㅁㅊ", "ajd")
    targets = DecisionSettings(abuse_rate=0.1, review_recall=0.9)
    hostile = {text for group in suites.identity_groups() for text in suites.identity_sentences(group, True)}
    abuse = hostile.union(*suites.other_abuse().values())

    def knowing(words=spellings, sentences=abuse):
        return lambda text: text in sentences or any(word in text for word in words)

    def judged(*, context={}, **model):  # noqa: B006
        return evaluate(keyword_model(**{"rule": knowing()} | model), rows, context=context).page

    assert headline(judged()) == "No fault found. Use it to send comments to review."
    blocking = Policy(review_threshold=0.5, block_threshold=0.8, settings=targets)
    assert "supports review and blocking" in headline(judged(policy=blocking))
    assert "beats guessing" in headline(judged(rule=knowing(())))
    for page, reason in [
        (judged(rule=knowing(["멍청"])), "points of recall on average, and"),
        (judged(rule=knowing(sentences=abuse - hostile)), "It flags 0% of hostile sentences"),
        (judged(trained_on=("안녕",)), "trained on 100 of these 200 rows"),
        (judged(context={"split": "validation"}), "come from the validation rows"),
        (
            judged(policy=Policy(block_threshold=0.01, settings=targets, one_threshold=False)),
            "short of the 95% target",
        ),
        (
            judged(policy=Policy(review_threshold=0.99, settings=targets, one_threshold=False)),
            "short of the 90% target",
        ),
    ]:
        assert "only with a person" in headline(page)
        assert reason in page


def test_the_run_is_described(evaluate, keyword_model):
    context = {
        "notes": ["A note."],
        "choice": "A choice.",
        "data": {"rows kept out": 1234},
        "stages": {"masked LM": 83.0},
        "curves": {"Filler": [{"step": 1, "loss": 3.0}]},
    }
    page = evaluate(keyword_model(record={"history": HISTORY}), context=context).page
    for shown in ("A note.", "A choice.", "1,234", "1 min 23 s", "Filler: loss", "Classifier: score"):
        assert shown in page


def test_the_korean_pages_hold_no_english_prose(evaluate, watch, keyword_model):
    model = keyword_model(
        policy=Policy(review_threshold=0.5),
        record={"history": HISTORY},
        kind="모형",
        category_words={"hate": "멍청"},
    )
    shared = {"others": {"이전": keyword_model(("택배",), kind="모형")}, "language": "ko"}
    report = evaluate(
        model,
        by="label",
        min_macro_f1=1,
        context={"stages": {"학습": 70}},
        earlier=shared["others"],
        **shared,
    )
    traffic = watch({"text": ["멍청아", "택배"], "날짜": ["2025-03-01", ""]}, model, **shared)
    for page in (report.page, traffic.page):
        assert '<html lang="ko">' in page
        prose = re.sub(r'(?s)<(style|code)>.*?</\1>|<li lang="ko">.*?</li>|<.*?>|&\w+;', " ", page)
        names = {"bad", "clean", "label", "model", "report", "min_macro_f1", "JSON"}
        assert set(re.findall(r"[A-Za-z]\w{2,}", prose, re.ASCII)) <= names
    assert report.metrics["gates_failed"][0].endswith("against a limit of 1.")


MEASURE = """<script>
const views = () => [...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument;
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    active: page.querySelectorAll("script, link, [src], [href]:not([href^='#'])").length,
    charts: [...page.querySelectorAll("svg")].map(chart => chart.getBoundingClientRect().width),
    text: page.body.innerText,
  };
});
onload = () => document.body.textContent = JSON.stringify(views());
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_comments_as_text_at_desktop_and_phone_widths(
    evaluate, watch, keyword_model, tmp_path
):
    rows = [(HOSTILE, "clean", "board" * 30), ("ㅋ" * 400, "bad", "<b>"), ("멍청아", "bad", "")]
    page = evaluate(keyword_model(record={"history": HISTORY}), rows, by="board").page
    traffic = watch({"text": [HOSTILE], "board": [HOSTILE]}, language="ko").page
    views = [(page, 1280), (page, 390), (traffic, 390)]
    frames = "".join(f'<iframe width={width} srcdoc="{html.escape(one)}"></iframe>' for one, width in views)
    harness = tmp_path / "harness.html"
    harness.write_text(f'<!doctype html><meta charset="utf-8">{MEASURE}<body>{frames}', encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--dump-dom"]
    flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    shown = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL).group(1)))
    assert [bool(view["charts"]) for view in shown] == [True, True, False]
    for view in shown:
        assert (view["overflow"], view["active"]) == (0, 0)
        assert all(width > 280 for width in view["charts"])
        assert HOSTILE in view["text"]
