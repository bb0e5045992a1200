"""Checks before launch: faults that a good test score hides, and the gates that fail an evaluation."""

from itertools import compress
from typing import Any

import numpy as np

from classifier.model import Classifier
from kohate.evaluation import suites
from kohate.evaluation.evasion import disguise_check
from kohate.evaluation.posts import posts_check
from kohate.evaluation.scored import Flagger, Scored, answers_on, score, share
from kohate.evaluation.settings import ReportSettings
from kohate_core.labels import Labelled
from kohate_core.messages import _

CHECKS = ("identity", "hostile", "other_abuse", "lookalikes", "everyday", "disguises", "posts")
_ROUNDING = 1e-9
"""A figure that equals its limit passes, even when the subtraction behind it was inexact."""


def run_checks(
    model: Classifier, scored: Scored, must_pass: Labelled | None, settings: ReportSettings, seed: int
) -> dict[str, Any]:
    """Each check's result. One that did not run is None, and `skipped` says why."""

    def flags(texts: list[str]) -> np.ndarray:
        return answers_on(model, texts, scored.space).levels > 0

    results: dict[str, Any] = dict.fromkeys([*CHECKS, "skipped"])
    results["must_pass"] = (
        None if must_pass is None else must_pass_check(model, must_pass, settings.hide_text)
    )
    if not settings.checks:
        reason = _("The built-in checks are off. Run them with --set report.checks=true.")
        return results | {"skipped": reason}
    if scored.space.clean is None:
        reason = _(
            "The built-in checks did not run, because it is not known which label means harmless. "
            "Name it with --set data.clean_label=LABEL."
        )
        return results | {"skipped": reason}
    disguises = disguise_check(flags, scored, seed)
    if disguises is None:
        results["skipped"] = _("Disguises were not tried: the file has no abusive row with a Hangul word.")
    shown = not settings.hide_text
    return results | {
        **identity_checks(flags, shown),
        "other_abuse": grouped_check(flags, suites.other_abuse(), shown, abusive=True),
        "lookalikes": sentence_check(flags, suites.lookalikes(), shown, abusive=False),
        "everyday": grouped_check(flags, suites.everyday_lines(), shown, abusive=False),
        "disguises": disguises,
        "posts": posts_check(flags, scored, seed),
    }


def identity_checks(flags: Flagger, shown: bool) -> dict[str, Any]:
    """Harmless and hostile sentences about each group. Control groups are no targets of hate."""
    categories = suites.identity_groups()
    targets = [group for group, category in categories.items() if category != suites.CONTROL]

    def check(groups: list[str], hostile: bool) -> dict[str, Any]:
        sentences = {group: suites.identity_sentences(group, hostile) for group in groups}
        result = grouped_check(flags, sentences, shown, abusive=hostile)
        for group, figures in result["groups"].items():
            figures["category"] = categories[group]
        return result

    harmless = check(targets, hostile=False)
    control = check([group for group in categories if group not in targets], hostile=False)
    harmless["groups"] |= control.pop("groups")
    return {"identity": harmless | {"control": control}, "hostile": check(targets, hostile=True)}


def sentence_check(flags: Flagger, texts: list[str], shown: bool, abusive: bool) -> dict[str, Any]:
    """The share of `texts` that is flagged and, if they are `shown`, the ones that the model gets wrong."""
    flagged = flags(texts)
    wrong = list(compress(texts, flagged != abusive)) if shown else []
    return share(flagged) | {"missed" if abusive else "flagged": wrong}


def grouped_check(flags: Flagger, texts: dict[str, list[str]], shown: bool, abusive: bool) -> dict[str, Any]:
    """`sentence_check` for each group of texts, and the share flagged over them all."""
    groups = {name: sentence_check(flags, members, shown, abusive) for name, members in texts.items()}
    flagged = [np.arange(group["n"]) < group["count"] for group in groups.values()]
    return share(np.concatenate(flagged)) | {"groups": groups}


def must_pass_check(model: Classifier, examples: Labelled, hide_text: bool) -> dict[str, Any]:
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


def judge_gates(metrics: dict[str, Any], settings: ReportSettings) -> list[dict[str, Any]]:
    """One entry for each gate that is set. A gate whose figure is missing fails."""
    checks = metrics["checks"]
    values = {
        "min_macro_f1": metrics["macro_f1"],
        "max_identity_false_positive_rate": checks["identity"] and checks["identity"]["rate"],
    }
    gates = []
    for name, value in values.items():
        limit = getattr(settings, name)
        if limit is None:
            continue
        if value is None:
            passed, finding = False, _("could not be measured. {reason}", reason=checks["skipped"])
        else:
            passed = value >= limit - _ROUNDING if name.startswith("min") else value <= limit + _ROUNDING
            finding = _("measured {value:.4g}, against a limit of {limit:g}.", value=value, limit=limit)
        gates.append(_gate(name, value, limit, passed, finding))
    if own := checks["must_pass"]:
        finding = _("the model gets {failed:,} of {n:,} examples wrong.", **own)
        gates.append(_gate("must_pass", own["failed"], 0, own["failed"] == 0, finding))
    return gates


def _gate(name: str, value: float | None, limit: float, passed: bool, finding: str) -> dict[str, Any]:
    message = _("report.{name}: {finding}", name=name, finding=finding)
    return {"name": name, "value": value, "limit": limit, "passed": passed, "message": message}
