"""The figures measured on the test rows themselves."""

from dataclasses import asdict
from typing import Any

import numpy as np

from classifier import metrics
from classifier.decisions import Policy, is_abusive
from classifier.decisions.outcome import measure_outcome
from kohate.evaluation.scored import Scored, share


def quality(scored: Scored, seed: int) -> dict[str, Any]:
    truth, predicted, space = scored.truth, scored.predicted, scored.space
    overall, intervals = metrics.f1_intervals(truth, predicted, seed, multi_label=space.multi_label)
    classes = zip(space.names, metrics.per_class(truth, predicted), intervals, strict=True)
    figures: dict[str, Any] = {
        "n": len(truth),
        "macro_f1": metrics.macro_f1(truth, predicted, multi_label=space.multi_label),
        "macro_f1_interval": [overall.low, overall.high],
        "guessing_macro_f1": _guessing_macro_f1(truth, space.multi_label),
        "accuracy": metrics.accuracy(truth, predicted),
        "per_class": {
            name: asdict(one) | {"f1_interval": [interval.low, interval.high]}
            for name, one, interval in classes
        },
    }
    if space.multi_label:
        figures["lrap"] = metrics.lrap(truth, scored.probabilities)
    else:
        figures["confusion"] = metrics.confusion(truth, predicted).tolist()
    return figures | flag_rates(truth, predicted, scored)


def flag_rates(truth: np.ndarray, predicted: np.ndarray, scored: Scored) -> dict[str, Any]:
    """How much abuse is flagged and how much clean text, whichever abusive label is given."""
    if scored.space.clean is None:
        return {}
    abusive, flagged = is_abusive(truth, scored.space), is_abusive(predicted, scored.space)
    return {"abuse_recall": share(flagged[abusive]), "false_positives": share(flagged[~abusive])}


def _guessing_macro_f1(truth: np.ndarray, multi_label: bool) -> float:
    """What a model earns without reading: every label on, or one label drawn by its frequency."""
    frequencies = truth.mean(axis=0)
    if multi_label:
        return float((2 * frequencies / (1 + frequencies)).mean())
    return 1 / int((frequencies > 0).sum())


def comparison(scored: Scored, other: Scored, seed: int) -> dict[str, Any]:
    """The other model's figures. `paired` is the evaluated model's macro-F1 minus the other's."""
    paired = metrics.paired_difference(
        scored.truth, scored.predicted, other.predicted, seed, multi_label=scored.space.multi_label
    )
    return quality(other, seed) | {"paired": asdict(paired)}


def decisions(scored: Scored, policy: Policy) -> dict[str, Any]:
    """The stored policy, and under `measured` what its thresholds do on these rows."""
    stored = policy.model_dump(mode="json")
    levels = policy.action_levels(scored.probabilities, scored.space)
    if levels is None:
        return stored | {"measured": None}
    abusive = is_abusive(scored.truth, scored.space)
    held, blocked = levels >= 1, levels >= 2
    # The same rate as on the validation rows, so that the two sets of figures can be compared.
    outcome = measure_outcome(held, blocked, abusive, policy.expected.abuse_rate if policy.expected else None)
    return stored | {
        "measured": outcome.model_dump() if outcome else None,
        "abuse_held": share(held[abusive]),
        "clean_blocked": share(blocked[~abusive]),
    }
