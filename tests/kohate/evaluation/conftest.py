from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from classifier.categories import CATEGORY_OUTPUTS
from classifier.decisions.policy import Policy
from classifier.manifest import Manifest
from classifier.model import Classifier
from kohate.evaluation.evaluate import evaluate_model
from kohate.evaluation.settings import ReportSettings
from kohate.evaluation.traffic import evaluate_traffic
from kohate_core.corpus import DataSettings, read_labels, read_table
from kohate_core.labels import LabelSpace

# For a model that flags 멍청: 12 caught, 4 missed, 2 wrongly flagged and 22 rightly passed.
ROWS = (
    [("오늘 온 멍청아", "bad", "news")] * 12
    + [("오늘 온 얼간이", "bad", "games")] * 4
    + [("라벨이 없는 줄", "", "games")]
    + [("나는 가끔 멍청한 실수를 한다", "clean", "games")] * 2
    + [("오늘 온 택배", "clean", "news")] * 22
)


@dataclass
class KeywordModel(Classifier):
    """Gives the label `bad` to a text that holds one of its words. It reads each text whole, as it is."""

    words: tuple[str, ...] = ("멍청",)
    space: LabelSpace = field(default_factory=lambda: LabelSpace(("bad", "clean"), clean="clean"))
    policy: Policy = field(default_factory=Policy)
    record: dict = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()
    rule: Callable[[str], bool] | None = None
    """Flags texts in place of the words."""
    category_words: dict[str, str] = field(default_factory=dict)
    """The word that shows each category. With none, the model scores no categories."""
    kind: str = "keywords"
    scored: int = 0

    def __post_init__(self):
        self.scorer = SimpleNamespace(window=300, logits=self.logits)
        self.manifest = Manifest(
            kind="linear",
            labels=self.space.names,
            multi_label=self.space.multi_label,
            clean_label=self.space.clean,
            normalisation="undisguise-2",
        )

    def logits(self, texts):
        rule = self.rule or (lambda text: any(word in text for word in self.words))
        hits = np.array([rule(text) for text in texts], dtype=bool)
        signs = {"bad": 1, "clean": -1}
        logits = [np.where(hits, 1, -1) * signs[n] if n in signs else hits * 0 - 9 for n in self.space.names]
        return np.transpose(logits)

    def outputs(self, texts):
        self.scored += len(texts)
        words = [self.category_words.get(name, "\0") for name in CATEGORY_OUTPUTS if self.category_words]
        found = np.array([[word in text for word in words] for text in texts]).reshape(len(texts), len(words))
        return np.hstack([self.logits(texts), np.where(found, 5, -5)])

    def normalise(self, text):
        return text

    def seen(self, texts):
        return np.isin(texts, self.trained_on)


@pytest.fixture
def keyword_model():
    return KeywordModel


@pytest.fixture
def evaluate(tmp_path):
    def run(model=None, rows=ROWS, others={}, earlier={}, context={}, abuse_rate=None, **settings):  # noqa: B006
        model, data, out = model or KeywordModel(), DataSettings(), tmp_path / "out"
        table = read_table(pa.table(list(zip(*rows, strict=True)), names=["text", "label", "board"]), data)
        test, settings = read_labels(table, data, model.space), ReportSettings().updated(settings)
        given = {"others": others, "earlier": earlier, "context": context, "abuse_rate": abuse_rate}
        metrics = evaluate_model(model, table, test, out, settings, data, **given)
        return SimpleNamespace(metrics=metrics, out=out, page=(out / "report.html").read_text("utf-8"))

    return run


@pytest.fixture
def watch(tmp_path):
    def run(columns, model=None, others={}, **settings):  # noqa: B006
        data, out = DataSettings(), tmp_path / "traffic"
        table, settings = read_table(pa.table(columns), data), ReportSettings().updated(settings)
        metrics = evaluate_traffic(model or KeywordModel(), table, out, settings, data, others=others)
        return SimpleNamespace(metrics=metrics, out=out, page=(out / "report.html").read_text("utf-8"))

    return run
