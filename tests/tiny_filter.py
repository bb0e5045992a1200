"""A linear model whose verdicts are known: it flags three insults, and nothing else. It needs no torch."""

from itertools import product

import numpy as np

from classifier.decisions.policy import Policy
from classifier.linear.baseline import LinearScorer
from classifier.linear.regression import fit_regression
from classifier.linear.tfidf import Tfidf
from classifier.manifest import Manifest
from classifier.model import Classifier
from kohate_core.labels import Labelled

INSULTS = ("멍청아", "병신", "새끼")
WORDS = ("오늘", "날씨가", "좋네요", "경기", "재밌었다", "곰젤리", "맛있다", "배송이", "빨라요", "이", "너")


def tiny_filter(folder, **changes):
    """Save the model in `folder`, with these changes to its manifest, and load it."""
    fields = {"labels": ("bad", "clean"), "multi_label": False, "clean_label": "clean"}
    fields |= {"normalisation": "undisguise-2", "policy": Policy(review_threshold=0.5)}
    manifest = Manifest(kind="linear", **fields | changes)
    harmless = [*WORDS, *map(" ".join, product(WORDS, WORDS))]
    abusive = [*INSULTS] + [
        f"{first} {insult} {last} {WORDS[number % 7]}"
        for number, (first, insult, last) in enumerate(product(WORDS, INSULTS, WORDS[:4]))
    ]
    targets = np.eye(2, dtype=bool)[[0] * len(abusive) + [1] * len(harmless)]
    rows = Labelled(abusive + harmless, targets, manifest.space, np.arange(len(targets)))
    folder.mkdir(parents=True, exist_ok=True)
    tfidf = Tfidf.fit(rows.texts)
    LinearScorer(tfidf, fit_regression(tfidf.transform(rows.texts), rows, 100.0)).save(folder)
    manifest.save(folder)
    return Classifier.load(folder)


class Keywords:
    """A scorer as blind to occlusion as can be: one insult scores the same as ten."""

    window = 300

    def __init__(self):
        self.characters = 0

    def logits(self, texts):
        self.characters += sum(map(len, texts))
        signs = np.array([3.0 if any(word in text for word in INSULTS) else -3.0 for text in texts])
        return np.column_stack([signs, -signs]).astype(np.float32)


def keyword_filter(folder, **changes):
    model = tiny_filter(folder, **changes)
    model.scorer = Keywords()
    return model
