"""The one path from texts to decisions. The command line, Python and the server all take it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from classifier.categories import CATEGORIES, TARGETS
from classifier.decisions.abuse import no_clean_label
from classifier.decisions.calibration import log_probabilities
from classifier.decisions.policy import ACTIONS
from classifier.rules import RuleMatch, Rules
from classifier.spans import Span, flagged_rows, masked, merged, spans_of_flagged
from kohate_core.errors import KohateError

if TYPE_CHECKING:
    from classifier.model import Classifier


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
    model: Classifier, explain: bool, mask: bool, rules: Rules | None, categories: bool = True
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


def decide(
    model: Classifier, texts: list[str], explain: bool, mask: bool, rules: Rules | None
) -> list[Prediction]:
    """Hide the allowed phrases, score what is left, let the other rules raise the action, and explain."""
    space = model.space
    if space.clean is None and (explain or mask or rules is not None):
        raise KohateError(f"Spans and rules need a model with a harmless label. {no_clean_label(space)}")
    rulings = [] if rules is None else [rules.apply(text) for text in texts]
    visible = [ruling.visible for ruling in rulings] or texts
    logits, category_logits = np.split(model.outputs(visible), [len(space.names)], axis=1)
    probabilities = model.policy.calibrate(logits, space)
    kinds = np.exp(log_probabilities(category_logits.astype(float), multi_label=True))
    chosen = model.policy.choose(probabilities, space)
    levels = model.policy.action_levels(probabilities, space)
    reasons: list[list[Span]] = [[] for _ in texts]
    if space.clean is not None:
        flagged = flagged_rows(model, probabilities)
        # A model's score for no text at all is only its bias. So is its score for a bare link.
        empty = [row for row, text in enumerate(visible) if _is_empty(model, text, flagged[row])]
        probabilities[empty] = chosen[empty] = space.clean_columns
        levels[empty] = flagged[empty] = kinds[empty] = 0
        rows = np.flatnonzero(flagged).tolist() if explain or mask else []
        for row, spans in zip(rows, spans_of_flagged(model, [visible[row] for row in rows]), strict=True):
            reasons[row] = spans
    for row, ruling in enumerate(rulings):
        if holding := [match for match in ruling.matches if match.action != "allow"]:
            levels[row] = max(levels[row], ACTIONS.index(holding[0].action))
            reasons[row] = merged([*(Span(match.start, match.end, 1.0) for match in holding), *reasons[row]])
            if not chosen[row, ~space.clean_columns].any():
                likeliest = np.where(space.clean_columns, -1, probabilities[row]).argmax()
                chosen[row] = np.arange(len(space.names)) == likeliest
    rows_as_lists = zip(chosen.tolist(), probabilities.tolist(), levels.tolist(), kinds.tolist(), strict=True)
    return [
        Prediction(
            label=space.name(labels),
            scores=dict(zip(space.names, scores, strict=True)),
            action=None if space.clean is None else ACTIONS[level],
            spans=reasons[row] if explain else None,
            masked=masked(texts[row], reasons[row]) if mask else None,
            rules=None if rules is None else rulings[row].matches,
            categories=dict(zip(CATEGORIES, kind, strict=False)) or None,
            targets=dict(zip(TARGETS, kind[len(CATEGORIES) :], strict=False)) or None,
        )
        for row, (labels, scores, level, kind) in enumerate(rows_as_lists)
    ]


def _is_empty(model: Classifier, text: str, is_flagged: bool) -> bool:
    return not (model.normalise(text) if is_flagged else text).strip()
