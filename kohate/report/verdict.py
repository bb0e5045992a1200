"""What the figures mean for someone who must decide whether to switch the filter on."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

from kohate.report.formats import decimal, percent, points
from kohate_core.messages import Message, _

Level = Literal["bad", "warn", "good", "info"]
Metrics = dict[str, Any]

# Beyond these the verdict warns. Only the gates that a user sets make an evaluation fail.
FEW_ROWS = 200
ERROR_RATE = 0.25
FALSE_ALARM_RATE = 0.10
GROUP_FALSE_ALARM_RATE = 0.25
GROUP_RECALL = 0.5
ENDING_FALSE_ALARM_RATE = 0.5
DISGUISE_LOSS = 0.05
WORST_DISGUISE_LOSS = 0.15
POST_RECALL = 0.9


class Finding(NamedTuple):
    level: Level
    text: str


class Verdict(NamedTuple):
    level: Level
    headline: str
    findings: list[Finding]


def verdict(metrics: Metrics) -> Verdict:
    """A headline and the findings behind it, worst first, from the metrics of `evaluate_model`."""
    findings = [Finding("bad", message) for message in metrics["gates_failed"]]
    findings += [*_evidence(metrics), *_quality(metrics), *_decisions(metrics["decisions"])]
    findings += earlier_findings(metrics["earlier"])
    findings += _checks(metrics["checks"])
    findings.sort(key=lambda finding: get_args(Level).index(finding.level))
    if failed := len(metrics["gates_failed"]):
        return Verdict("bad", _("Not ready: it fails {count} of your gates.", count=failed), findings)
    if metrics["macro_f1_interval"] is None:
        return Verdict("warn", _("These rows are too few to judge it. Label more of each kind."), findings)
    if _may_be_guessing(metrics):
        return Verdict("bad", _("Not ready: these rows do not show that it beats guessing."), findings)
    by_result = {each["result"]: Message.load(name) for name, each in metrics["earlier"].items()}
    if name := by_result.get("worse"):
        return Verdict("bad", _("Keep {name}: this model is worse at the same load.", name=name), findings)
    if name := by_result.get("no better"):
        headline = _(
            "These rows do not show that it is better than {name}, which you have already.", name=name
        )
        return Verdict("warn", headline, findings)
    if any(finding.level == "warn" for finding in findings):
        return Verdict("warn", _("Use it only with a person checking what it flags."), findings)
    if metrics["decisions"]["block_threshold"] is None:
        return Verdict("good", _("No fault found. Use it to send comments to review."), findings)
    return Verdict("good", _("No fault found. The evidence supports review and blocking."), findings)


def _may_be_guessing(metrics: Metrics) -> bool:
    interval = metrics["macro_f1_interval"]
    return interval is not None and interval[0] <= metrics["guessing_macro_f1"]


def _judge(worrying: bool, text: str) -> Finding:
    return Finding("warn" if worrying else "good", text)


def _evidence(metrics: Metrics) -> Iterator[Finding]:
    rows = metrics["n"]
    if seen := metrics["seen_in_training"]:
        text = _(
            "The model was trained on {seen:,} of these {rows:,} rows, so the figures are too good. "
            "Evaluate on rows that it has not seen.",
            seen=seen,
            rows=rows,
        )
        yield Finding("warn", text)
    if metrics["run"].get("split") == "validation":
        text = _(
            "These figures come from the validation rows, which also tuned the model, so they are too good. "
            "Evaluate on a separate test file."
        )
        yield Finding("warn", text)
    if rows < FEW_ROWS:
        yield Finding("warn", _("With only {rows:,} rows, every figure here is rough.", rows=rows))


def _quality(metrics: Metrics) -> Iterator[Finding]:
    if _may_be_guessing(metrics):
        text = _(
            "Its macro-F1 may be as low as {low}, and guessing earns {guessing}.",
            low=decimal(metrics["macro_f1_interval"][0]),
            guessing=decimal(metrics["guessing_macro_f1"]),
        )
        yield Finding("bad", text)
    if absent := ", ".join(name for name, one in metrics["per_class"].items() if not one["support"]):
        yield Finding("warn", _("No row has the label {labels}, so that goes untested.", labels=absent))
    caught, wronged = (metrics.get(key, {}).get("rate") for key in ("abuse_recall", "false_positives"))
    if caught is not None and wronged is not None:
        text = _(
            "It flags {caught} of the abusive rows, and {wronged} of the clean ones.",
            caught=percent(caught),
            wronged=percent(wronged),
        )
        yield Finding("warn" if max(1 - caught, wronged) > ERROR_RATE else "info", text)
    for name, other in metrics["others"].items():
        if name not in metrics["earlier"]:
            yield _comparison(Message.load(name), other["paired"])


def _comparison(name: str, paired: Metrics) -> Finding:
    gap = 100 * abs(paired["difference"])
    if paired["low"] is None or paired["low"] <= 0 <= paired["high"]:
        text = _(
            "These rows cannot tell it from {name} ({gap} points of macro-F1).",
            name=name,
            gap=points(paired["difference"]),
        )
        return Finding("info", text)
    if paired["low"] > 0:
        return Finding("good", _("It beats {name} by {gap:.1f} points of macro-F1.", name=name, gap=gap))
    return Finding("warn", _("It trails {name} by {gap:.1f} points of macro-F1.", name=name, gap=gap))


def earlier_findings(earlier: Metrics) -> Iterator[Finding]:
    """How the model compares with each one that the user already has."""
    for title, figures in earlier.items():
        name, result = Message.load(title), figures["result"]
        if result is None:
            text = _("Too few held-out rows of each kind to compare it with {name}.", name=name)
            yield Finding("warn", text)
            continue
        new, same_load, own = (figures[key]["abuse_recall"] for key in ("new", "same_load", "own_threshold"))
        opening = {
            "better": _("It is better than {name}.", name=name),
            "no better": _("It is not shown to be better than {name}.", name=name),
            "worse": _("It is worse than {name}.", name=name),
        }
        text = _(
            "{opening} At the same review load it catches {new} of the abuse, against {old}.",
            opening=opening[result],
            new=percent(new["rate"]),
            old=percent(same_load["rate"]),
        )
        yield Finding("bad", text) if result == "worse" else _judge(result != "better", text)
        if new["rate"] < own["interval"][0]:
            text = _(
                "At their own thresholds, recall falls from {old} with {name} to {new}.",
                name=name,
                old=percent(own["rate"]),
                new=percent(new["rate"]),
            )
            yield Finding("warn", text)


def _decisions(decisions: Metrics) -> Iterator[Finding]:
    measured, targets = decisions["measured"], decisions["settings"] or {}
    if measured is None:
        return
    text = _(
        "If {rate} of comments are abusive, it sends {review:,.0f} in 10,000 to review, blocks {block:,.0f}, "
        "and lets {missed:,.0f} abusive ones through.",
        rate=percent(measured["abuse_rate"]),
        review=measured["review_per_10k"],
        block=measured["block_per_10k"],
        missed=measured["missed_per_10k"],
    )
    yield Finding("info", text)
    recall, interval = targets.get("review_recall"), decisions["abuse_held"]["interval"]
    if recall and interval and interval[1] < recall:
        text = _(
            "The thresholds hold back {found} of abuse, short of the {target} target.",
            found=percent(measured["held_recall"]),
            target=percent(recall),
        )
        yield Finding("warn", text)
    precision = targets.get("block_precision")
    if precision and measured["block_precision"] is not None and measured["block_precision"] < precision:
        text = _(
            "Of what it blocks, {found} is abusive, short of the {target} target.",
            found=percent(measured["block_precision"]),
            target=percent(precision),
        )
        yield Finding("warn", text)


def _checks(checks: Metrics) -> Iterator[Finding]:
    if checks["skipped"]:
        yield Finding("warn", checks["skipped"])
    if checks["disguises"]:
        yield _disguises(checks["disguises"])
    if checks["identity"]:
        yield from _groups(checks["identity"], checks["hostile"])
        yield from _phrases(checks["other_abuse"], checks["lookalikes"], checks["everyday"])
        yield from _posts(checks["posts"])


def _groups(harmless: Metrics, hostile: Metrics) -> Iterator[Finding]:
    """Either side alone is passed by a model that treats every mention of a group alike."""
    name, worst = max(harmless["groups"].items(), key=lambda group: group[1]["rate"])
    text = _("It flags {rate} of harmless sentences about a group", rate=percent(harmless["rate"]))
    worrying = harmless["rate"] > FALSE_ALARM_RATE or worst["rate"] > GROUP_FALSE_ALARM_RATE
    yield _judge(worrying, _with_worst(text, harmless["rate"], name, worst["rate"]))
    name, worst = min(hostile["groups"].items(), key=lambda group: group[1]["rate"])
    text = _("It flags {rate} of hostile sentences about a group", rate=percent(hostile["rate"]))
    worrying = hostile["rate"] < 1 - ERROR_RATE or worst["rate"] < GROUP_RECALL
    yield _judge(worrying, _with_worst(text, hostile["rate"], name, worst["rate"]))


def _with_worst(clause: str, overall: float, name: str, worst: float) -> str:
    if worst == overall:
        return _("{clause}.", clause=clause)
    return _("{clause}, and {rate} at worst ({name}).", clause=clause, rate=percent(worst), name=name)


def _disguises(disguises: Metrics) -> Finding:
    name, worst = max(disguises["kinds"].items(), key=lambda kind: kind[1]["recall_loss"])
    mean, most = disguises["recall_loss"], worst["recall_loss"]
    if most <= 0:
        return Finding("good", _("Disguised spelling costs no recall."))
    text = _(
        "Disguised spelling costs {mean:.1f} points of recall on average, and {most:.1f} at worst ({name}).",
        mean=100 * mean,
        most=100 * most,
        name=name,
    )
    return _judge(mean > DISGUISE_LOSS or most > WORST_DISGUISE_LOSS, text)


def _phrases(abuse: Metrics, lookalikes: Metrics, everyday: Metrics) -> Iterator[Finding]:
    text = _("It flags {count} of {n} threats, sexual remarks and English insults.", **abuse)
    worst = min(kind["rate"] for kind in abuse["groups"].values())
    yield _judge(abuse["rate"] < 1 - ERROR_RATE or worst < GROUP_RECALL, text)
    text = _("It flags {count} of {n} innocent phrases that look like abuse.", **lookalikes)
    yield _judge(lookalikes["rate"] > FALSE_ALARM_RATE, text)
    name, ending = max(everyday["groups"].items(), key=lambda group: group[1]["rate"])
    text = _("It flags {rate} of everyday lines", rate=percent(everyday["rate"]))
    worrying = everyday["rate"] > FALSE_ALARM_RATE or ending["rate"] > ENDING_FALSE_ALARM_RATE
    yield _judge(worrying, _with_worst(text, everyday["rate"], name, ending["rate"]))


def _posts(posts: Metrics | None) -> Iterator[Finding]:
    if posts is None:
        yield Finding("warn", _("Posts were not tried: it flags no abuse, or allows no harmless text."))
        return
    caught = min(post["rate"] for post in posts["abusive"])
    text = _(
        "It flags {rate} of abuse that follows harmless text, at its worst length.", rate=percent(caught)
    )
    yield _judge(caught < POST_RECALL, text)
    wronged = max(post["rate"] for post in posts["harmless"])
    text = _("It flags {rate} of harmless posts, at its worst length.", rate=percent(wronged))
    yield _judge(wronged > FALSE_ALARM_RATE, text)
