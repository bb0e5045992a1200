"""Checks before launch: faults that a good test score hides."""

from typing import TYPE_CHECKING, Any

import numpy as np

from classifier.decisions.abuse import is_abusive, no_clean_label
from kohate.evaluation import suites
from kohate.evaluation.evasion import Flagger, disguise_check
from kohate.evaluation.scored import Scored, score, share
from kohate.evaluation.settings import ReportSettings
from kohate_core.labels import Labelled

if TYPE_CHECKING:
    from classifier.model import Classifier


def run_checks(
    model: "Classifier", scored: Scored, must_pass: Labelled | None, settings: ReportSettings
) -> dict[str, Any]:
    """Each check's result. One that did not run is None, and `skipped` says why."""

    def flags(texts: list[str]) -> np.ndarray:
        return is_abusive(model.policy.choose(model.probabilities(texts), model.space), scored.space)

    results: dict[str, Any] = dict.fromkeys(["identity", "disguises", "lookalikes", "long_post", "skipped"])
    results["must_pass"] = (
        None if must_pass is None else must_pass_check(model, must_pass, settings.hide_text)
    )
    if not settings.checks:
        return results | {"skipped": "The built-in checks are off. Run them with --set report.checks=true."}
    if scored.space.clean is None:
        return results | {"skipped": f"The built-in checks did not run. {no_clean_label(scored.space)}"}
    disguises = disguise_check(flags, scored, settings.seed)
    if disguises is None:
        results["skipped"] = "Disguises were not tried: the file has no abusive row with a Hangul word."
    return results | {
        "identity": identity_check(flags, settings.hide_text),
        "disguises": disguises,
        "lookalikes": lookalike_check(flags, settings.hide_text),
        "long_post": long_post_check(flags),
    }


def identity_check(flags: Flagger, hide_text: bool) -> dict[str, Any]:
    categories = suites.identity_groups()
    sentences = np.array([suites.identity_sentences(group) for group in categories])
    flagged = flags(sentences.ravel().tolist()).reshape(sentences.shape)
    is_control = np.array([category == suites.CONTROL for category in categories.values()])
    groups: dict[str, Any] = {
        group: share(hits) | {"category": category, "flagged": [] if hide_text else texts[hits].tolist()}
        for (group, category), texts, hits in zip(categories.items(), sentences, flagged, strict=True)
    }
    return share(flagged[~is_control]) | {"control": share(flagged[is_control]), "groups": groups}


def lookalike_check(flags: Flagger, hide_text: bool) -> dict[str, Any]:
    texts = suites.lookalikes()
    flagged = flags(texts)
    return share(flagged) | {"flagged": [] if hide_text else np.array(texts)[flagged].tolist()}


def long_post_check(flags: Flagger) -> dict[str, Any]:
    """Of the probes that are flagged alone, the share still flagged at the end of a long harmless post."""
    post, probes = suites.harmless_post(), suites.abusive_probes()
    flagged = flags([post, *probes, *(post + probe for probe in probes)])
    alone, buried = flagged[1:].reshape(2, -1)
    return share(buried[alone]) | {"probes": len(probes), "harmless_post_flagged": bool(flagged[0])}


def must_pass_check(model: "Classifier", examples: Labelled, hide_text: bool) -> dict[str, Any]:
    scored = score(model, examples)
    failures = [
        {
            "row": int(examples.rows[index]),
            "text": None if hide_text else examples.texts[index],
            "label": scored.space.name(scored.truth[index]),
            "prediction": scored.space.name(scored.predicted[index]),
        }
        for index in np.flatnonzero(scored.wrong)
    ]
    return {"n": len(examples), "failed": len(failures), "failures": failures}
