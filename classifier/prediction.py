"""The one path from texts to decisions. The command line, Python and the server all take it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from classifier.categories import CATEGORIES, TARGETS
from classifier.decisions.abuse import is_abusive, no_clean_label
from classifier.decisions.policy import ACTIONS, Answers
from classifier.posts import is_blank
from classifier.rules import RuleMatch, Rules
from classifier.scorer import Model
from classifier.spans import Span, masked, merged, spans_of_flagged
from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace


@dataclass(frozen=True)
class Prediction:
    label: str | list[str]
    """A list for a multi-label model."""
    scores: dict[str, float]
    """The model's probability of each label. A rule that blocks or reviews does not change them."""
    action: str | None
    """`allow`, `review` or `block`. None for a model with no harmless label."""
    spans: list[Span] | None = None
    """With `explain`: what caused the flag, strongest first. Empty where nothing is flagged."""
    masked: str | None = None
    """With `mask`: the text with those spans starred."""
    rules: list[RuleMatch] | None = None
    """With `rules`: those that fired, the most severe first."""
    categories: dict[str, float] | None = None
    """The probability of each kind of abuse, such as `threat`. None for a model that does not score them."""
    targets: dict[str, float] | None = None
    """The probability that an attack is about each subject, such as `gender`. None where `categories` is."""

    def as_row(self, categories: bool = True) -> dict[str, Any]:
        """The answer under the column names of `kohate predict`, as plain values."""
        row: dict[str, Any] = {
            "prediction": self.label,
            "scores": self.scores,
            "action": self.action,
            "categories": self.categories if categories else None,
            "targets": self.targets if categories else None,
            "spans": self.spans and [dict(vars(span)) for span in self.spans],
            "masked": self.masked,
            "rules": self.rules and [dict(vars(match)) for match in self.rules],
        }
        return {name: value for name, value in row.items() if value is not None}


def column_names(
    model: Model, explain: bool, mask: bool, rules: Rules | None, categories: bool = True
) -> list[str]:
    """The keys that `Prediction.as_row` gives with these options, for tables that may have no rows."""
    optional = {
        "action": model.space.clean is not None,
        "categories": categories and model.manifest.has_categories,
        "targets": categories and model.manifest.has_categories,
        "spans": explain,
        "masked": mask,
        "rules": rules is not None,
    }
    return ["prediction", "scores", *(name for name, is_present in optional.items() if is_present)]


def answer(model: Model, texts: list[str], space: LabelSpace | None = None) -> Answers:
    """The model's decisions as arrays, before any rule. `space` may name another harmless label."""
    space = space or model.space
    answers = model.policy.answers(model.outputs(texts), space)
    if space.clean is not None:
        # A model's score for no text at all is only its bias. So is its score for a bare link.
        blank = [
            row
            for row, (text, is_flagged) in enumerate(zip(texts, _flagged(answers, space), strict=True))
            if (is_blank(text, model.manifest) if is_flagged else not text.strip())
        ]
        answers.probabilities[blank] = answers.chosen[blank] = space.clean_columns
        answers.levels[blank] = answers.categories[blank] = 0
    return answers


def outputs_to_fit(model: Model, texts: list[str], space: LabelSpace) -> np.ndarray:
    """`Classifier.outputs` for `fit_policy`, with blank texts surely harmless, since `answer` allows them."""
    outputs = model.outputs(texts)
    if space.clean is not None:
        is_clean = np.arange(outputs.shape[1]) == space.names.index(space.clean)
        blank = [row for row, text in enumerate(texts) if is_blank(text, model.manifest)]
        outputs[blank] = np.where(is_clean, 30, -30)
    return outputs


def decide(
    model: Model, texts: list[str], explain: bool, mask: bool, rules: Rules | None
) -> list[Prediction]:
    """Hide the allowed phrases, score what is left, let the other rules raise the action, and explain."""
    space = model.space
    if space.clean is None and (explain or mask or rules is not None):
        raise KohateError(f"Spans and rules need a model with a harmless label. {no_clean_label(space)}")
    rulings = [] if rules is None else [rules.apply(text) for text in texts]
    visible = [ruling.visible for ruling in rulings] or texts
    probabilities, chosen, levels, categories = answers = answer(model, visible)
    reasons: list[list[Span]] = [[] for _ in texts]
    if explain or mask:
        rows = np.flatnonzero(_flagged(answers, space)).tolist()
        for row, spans in zip(rows, spans_of_flagged(model, [visible[row] for row in rows]), strict=True):
            reasons[row] = spans
    for row, ruling in enumerate(rulings):
        if holding := [match for match in ruling.matches if match.action != "allow"]:
            levels[row] = max(levels[row], ACTIONS.index(holding[0].action))
            reasons[row] = merged([*(Span(match.start, match.end, 1.0) for match in holding), *reasons[row]])
            if not chosen[row, ~space.clean_columns].any():
                likeliest = np.where(space.clean_columns, -1, probabilities[row]).argmax()
                chosen[row] = np.arange(len(space.names)) == likeliest
    as_lists = zip(chosen.tolist(), probabilities.tolist(), levels.tolist(), categories.tolist(), strict=True)
    return [
        Prediction(
            label=space.name(labels),
            scores=dict(zip(space.names, scores, strict=True)),
            action=None if space.clean is None else ACTIONS[level],
            spans=reasons[row] if explain else None,
            masked=masked(texts[row], reasons[row]) if mask else None,
            rules=None if rules is None else rulings[row].matches,
            categories=dict(zip(CATEGORIES, kinds, strict=False)) or None,
            targets=dict(zip(TARGETS, kinds[len(CATEGORIES) :], strict=False)) or None,
        )
        for row, (labels, scores, level, kinds) in enumerate(as_lists)
    ]


def _flagged(answers: Answers, space: LabelSpace) -> np.ndarray:
    return np.asarray((answers.levels > 0) | is_abusive(answers.chosen, space))
