"""A model whose score is written in the comment, so that a test knows every right answer."""

import csv
from pathlib import Path

import numpy as np

from classifier.model import Classifier

STORED = Path(__file__).parents[1] / "fixtures/format-1/linear"


class Scripted(Classifier):
    """The last word of a comment is its log-odds of abuse."""

    def logits(self, texts):
        return np.array([[float(text.split()[-1]), 0.0] for text in texts]).reshape(-1, 2)


def comments(margins, word="댓글"):
    return [f"{word} {number} {margin:.4f}" for number, margin in enumerate(margins)]


def write(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])
    return path
