"""A model whose score is written in the comment, so that a test knows every right answer."""

import csv
from pathlib import Path

import numpy as np

from classifier.categories import CATEGORY_OUTPUTS
from classifier.model import Classifier

STORED = Path(__file__).parents[1] / "fixtures/format-1/linear"


class Scripted(Classifier):
    """The last word of a comment is its log-odds of abuse."""

    def outputs(self, texts):
        return np.array([[float(text.split()[-1]), 0.0] for text in texts]).reshape(-1, 2)


class Categorised(Scripted):
    """It is also sure of each category or target whose name is a word of the comment."""

    def __init__(self, manifest, folder, precision="auto"):
        super().__init__(manifest, folder, precision)
        self.manifest = manifest.model_copy(update={"side_outputs": CATEGORY_OUTPUTS})

    def _own_folder(self):
        return self.folder

    def outputs(self, texts):
        kinds = [[6.0 if name in text.split() else -6.0 for name in CATEGORY_OUTPUTS] for text in texts]
        return np.hstack([super().outputs(texts), np.reshape(kinds, (-1, len(CATEGORY_OUTPUTS)))])


def comments(margins, word="댓글"):
    return [f"{word} {number} {margin:.4f}" for number, margin in enumerate(margins)]


def write(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])
    return path
