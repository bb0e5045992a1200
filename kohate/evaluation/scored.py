"""A model's answers on labelled rows, which every part of the evaluation reads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classifier.categories import CATEGORIES, CATEGORY_OUTPUTS, TARGETS
from classifier.decisions.policy import EVEN_ODDS, Answers
from classifier.metrics import wilson_interval
from classifier.model import Classifier
from classifier.prediction import answer
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled, LabelSpace

Flagger = Callable[[list[str]], np.ndarray]
"""Says which texts the model flags."""
FEWEST_FOR_INTERVAL = 10
"""From fewer rows an interval says nothing, and a bootstrap's is even falsely narrow."""


@dataclass(frozen=True)
class Scored:
    """Every matrix is `[rows, labels]`, with the labels in the order of `space`."""

    texts: list[str]
    space: LabelSpace
    truth: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray
    levels: np.ndarray
    """Each row's action, as an index into `ACTIONS`. All 0 where no label is known to be harmless."""
    categories: np.ndarray

    @property
    def flagged(self) -> np.ndarray:
        return self.levels > 0

    @property
    def wrong(self) -> np.ndarray:
        return np.asarray((self.truth != self.predicted).any(axis=1))


def answers_on(model: Classifier, texts: list[str], labels: LabelSpace) -> Answers:
    """What `predict` would answer, except that the file's `labels` may name the harmless one."""
    clean = labels.clean if labels.clean in model.space.names else model.space.clean
    return answer(model, texts, replace(model.space, clean=clean))


def score(model: Classifier, rows: Labelled, answers: Answers | None = None) -> Scored:
    order = label_order(model.space, rows.space, "The model")
    probabilities, chosen, levels, categories = answers or answers_on(model, rows.texts, rows.space)
    return Scored(
        rows.texts, rows.space, rows.targets, probabilities[:, order], chosen[:, order], levels, categories
    )


def in_model_order(rows: Labelled, model: Classifier, clean: str | None) -> Labelled:
    order = label_order(rows.space, model.space, "The labelled file")
    return replace(rows, targets=rows.targets[:, order], space=replace(model.space, clean=clean))


def label_order(found: LabelSpace, wanted: LabelSpace, owner: str) -> list[int]:
    """The columns of `found` that hold the labels of `wanted`."""
    if set(found.names) != set(wanted.names) and (theirs := wanted.counterparts(found)):
        return [found.names.index(theirs[name]) for name in wanted.names]
    if set(found.names) != set(wanted.names) or found.multi_label != wanted.multi_label:
        raise KohateError(
            f"{owner} has {_describe(found)}, but this evaluation needs {_describe(wanted)}. "
            "Use models and files with the same labels."
        )
    return [found.names.index(name) for name in wanted.names]


def _describe(space: LabelSpace) -> str:
    return f"the labels {', '.join(space.names)} ({'several' if space.multi_label else 'one'} a row)"


def share(hits: np.ndarray) -> dict[str, Any]:
    """The true cells of a boolean array, as a rate with its sample size and its interval."""
    count, total = int(hits.sum()), int(hits.size)
    interval = list(wilson_interval(count, total)) if total >= FEWEST_FOR_INTERVAL else None
    return {"count": count, "n": total, "rate": count / total if total else None, "interval": interval}


def category_figures(categories: np.ndarray, **subsets: np.ndarray) -> dict[str, Any]:
    """How many rows have each category and target, and the share of those that is in each of `subsets`."""
    if not categories.shape[1]:
        return {"categories": None, "targets": None}
    found = dict(zip(CATEGORY_OUTPUTS, categories.T >= EVEN_ODDS, strict=True))
    figures = {
        name: {"count": int(rows.sum())} | {title: share(subset[rows]) for title, subset in subsets.items()}
        for name, rows in found.items()
    }
    return {
        "categories": {name: figures[name] for name in CATEGORIES},
        "targets": {name: figures[name] for name in TARGETS},
    }
