import ast
import re
from pathlib import Path
from string import Formatter

import numpy as np
import pytest
from jinja2 import nodes

import kohate
from classifier.decisions.fitting import fit_policy
from classifier.decisions.settings import DecisionSettings
from kohate.report.phrases import korean, note, phrase, translate
from kohate.report.templating import environment
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.storage.bundle import bundled


def marked_phrases():
    """The first argument of every `phrase(...)` in the code, and of every `_(...)` in the templates."""
    for path in Path(kohate.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "phrase" and path.stem != "phrases":
                yield ast.literal_eval(node.args[0])
    templates = environment("en")
    for name in templates.list_templates():
        for call in templates.parse(templates.loader.get_source(templates, name)[0]).find_all(nodes.Call):
            if getattr(call.node, "name", None) == "_":
                yield call.args[0].value


def fields(template):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(template) if name is not None}


def test_every_phrase_has_a_translation_and_no_translation_is_left_over():
    assert set(marked_phrases()) == korean()["phrases"].keys()


def test_a_translation_keeps_the_fields_of_its_english():
    for english, translation in (korean()["phrases"] | korean()["notes"]).items():
        assert fields(translation) == fields(english), english


def test_values_stay_text_and_only_phrases_are_translated():
    title = phrase("Evaluation of {name}", name="<b>{x}")
    assert title == "Evaluation of <b>{x}"
    assert translate(title, "ko") == "&lt;b&gt;{x} 평가 보고서"
    assert translate("Scores", "ko") == "Scores"


def test_a_stored_note_is_translated_if_its_wording_is_known():
    assert translate(note("linear baseline"), "ko") == "선형 기준 모델"
    assert translate(note("Something {new}."), "ko") == "Something {new}."


@pytest.mark.parametrize(
    ("rows", "clean", "settings"),
    [
        (0, "clean", {"abuse_rate": 0.1}),
        (1, "clean", {}),
        (8, None, {}),
        (8, "clean", {"abuse_rate": 0.02, "review_recall": 0.9}),
        (400, "clean", {"abuse_rate": 0.5, "review_budget": 0.1}),
    ],
)
def test_the_notes_of_a_fitted_policy_are_known(rows, clean, settings):
    targets = np.eye(2, dtype=bool)[np.arange(rows) % 2]
    labelled = Labelled([""] * rows, targets, LabelSpace(("bad", "clean"), clean=clean), np.arange(rows))
    logits = np.random.default_rng(0).normal(size=(rows, 2))
    notes = fit_policy(logits, labelled, DecisionSettings(**settings), traffic=np.zeros((5, 2))).notes
    shown = " ".join(translate(note(text), "ko") for text in notes)
    assert notes and not re.search("[a-z]+ [a-z]+", re.sub("<code>.*?</code>", "", shown))


def test_what_a_run_says_of_itself_is_known(tmp_path):
    settings = {"train.classifier": "linear", "train.start_from": "none", "report.checks": False}
    labelled, raw = bundled("sample/labelled.csv"), bundled("sample/unlabeled.txt")
    run = kohate.run(labelled, tmp_path, unlabeled=raw, recipe="demo", settings=settings)["run"]
    description = kohate.Classifier.load(tmp_path).record["description"]
    shown = [
        translate(note(text), "ko") for text in [description, run["choice"], *run["notes"], *run["data"]]
    ]
    assert [text for text in shown if re.search("[a-z]+ [a-z]+", re.sub("<code>.*?</code>", "", text))] == []
