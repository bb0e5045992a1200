import ast
import json
import re
from pathlib import Path
from string import Formatter

import numpy as np
from babel.messages.pofile import read_po
from jinja2 import nodes

import kohate
from classifier.decisions.fitting import fit_policy
from classifier.decisions.policy import Policy
from classifier.decisions.settings import DecisionSettings
from kohate.report.pages import LOCALE, environment, translated
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.messages import Message, _
from kohate_core.storage.bundle import bundled

ROOT = Path(kohate.__file__).parents[1]
with (LOCALE / "ko.po").open("rb") as source:
    KOREAN = [message for message in read_po(source) if message.id]


def marked_messages():
    """The first argument of every `_(...)` in the code and in the templates."""
    for path in (path for package in ("kohate", "classifier") for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "_":
                yield ast.literal_eval(node.args[0])
    templates = environment("en")
    for name in templates.list_templates():
        for call in templates.parse(templates.loader.get_source(templates, name)[0]).find_all(nodes.Call):
            if getattr(call.node, "name", None) == "_":
                yield call.args[0].value


def fields(template):
    return {(name, spec) for _text, name, spec, _how in Formatter().parse(template) if name is not None}


def test_every_message_has_a_translation_and_no_translation_is_left_over():
    marked = set(marked_messages())
    assert marked - {message.id for message in KOREAN if message.string} == set()
    assert {message.id for message in KOREAN if not message.user_comments} - marked == set()


def test_a_translation_keeps_the_fields_of_its_english():
    assert [message.id for message in KOREAN if fields(message.string) != fields(message.id)] == []


def test_only_a_template_may_hold_html():
    page = environment("ko").from_string('{{ _("Evaluation of {name}", name=name) }} {{ note }} {{ text }}')
    stored = Message.load({"id": "<i>{x}", "values": {"x": "<b>"}})
    shown = page.render(name="<b>{x}", note=stored, text="Scores")
    assert shown == "&lt;b&gt;{x} 평가 보고서 &lt;i&gt;&lt;b&gt; Scores"


def test_stored_text_is_translated_if_it_is_known_and_shown_as_it_is_if_not():
    assert translated(Message.load("linear baseline"), "ko") == "선형 기준 모델"
    assert translated(Message.load("Something {new}."), "ko") == "Something {new}."
    stored = json.dumps(_("{hours} h {minutes} min", hours=1, minutes=2).stored())
    assert translated(Message.load(json.loads(stored)), "ko") == "1시간 2분"


def has_english(text):
    return bool(re.search("[a-z]+ [a-z]+ [a-z]+|^[a-z ]+$", translated(Message.load(text), "ko")))


def test_the_notes_of_a_stored_policy_are_translated():
    targets = np.eye(2, dtype=bool)[np.arange(8) % 2]
    rows = Labelled([""] * 8, targets, LabelSpace(("bad", "clean"), clean="clean"), np.arange(8))
    fitted = fit_policy(targets * 1.0, rows, DecisionSettings(abuse_rate=0.02, review_recall=0.9))
    notes = Policy.model_validate_json(fitted.model_dump_json()).notes
    assert notes == fitted.notes and len(notes) == 2 and not any(map(has_english, notes))


def test_what_a_run_says_of_itself_is_translated(tmp_path):
    settings = {"train.classifier": "linear", "train.start_from": "none"}
    settings |= {"report.checks": False, "report.language": "ko"}
    labelled, raw = bundled("sample/labelled.csv"), bundled("sample/unlabeled.txt")
    kohate.run(labelled, tmp_path, unlabeled=raw, recipe="demo", settings=settings)
    page = (tmp_path / "report.html").read_text("utf-8")
    prose = re.sub(r"(?s)<(style|code)>.*?</\1>|<.*?>|`.*?`|--\S+ \S+", "\n", page)
    assert re.findall("[A-Za-z]+ [a-z]+", prose) == []
