"""What the figures mean for someone who must decide whether to switch the filter on."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

from kohate.report.formats import decimal, percent, points

Level = Literal["bad", "warn", "good", "info"]
Metrics = dict[str, Any]

# Beyond these the verdict warns. Only the gates that a user sets make an evaluation fail.
FEW_ROWS = 200
ERROR_RATE = 0.25
FALSE_ALARM_RATE = 0.10
GROUP_FALSE_ALARM_RATE = 0.25
DISGUISE_LOSS = 0.05
WORST_DISGUISE_LOSS = 0.15
LONG_POST_RECALL = 0.8


class Finding(NamedTuple):
    level: Level
    text: str


class Verdict(NamedTuple):
    level: Level
    headline: str
    findings: list[Finding]


def verdict(metrics: Metrics) -> Verdict:
    findings = [Finding("bad", message) for message in metrics["gates_failed"]]
    findings += [*_evidence(metrics), *_quality(metrics), *_checks(metrics["checks"])]
    findings += _decisions(metrics["decisions"])
    findings.sort(key=lambda finding: get_args(Level).index(finding.level))
    if metrics["gates_failed"]:
        return Verdict("bad", f"Not ready: it fails {len(metrics['gates_failed'])} of your gates.", findings)
    if not _beats_guessing(metrics):
        return Verdict("bad", "Not ready: these rows do not show that it beats guessing.", findings)
    if any(finding.level == "warn" for finding in findings):
        return Verdict("warn", "Use it only with a person checking what it flags.", findings)
    if metrics["decisions"]["block_threshold"] is None:
        return Verdict("good", "No fault found. Use it to send comments to review.", findings)
    return Verdict("good", "No fault found. The evidence supports review and blocking.", findings)


def _beats_guessing(metrics: Metrics) -> bool:
    return bool(metrics["macro_f1_interval"][0] > metrics["guessing_macro_f1"])


def _judge(worrying: bool, text: str) -> Finding:
    return Finding("warn" if worrying else "good", text)


def _evidence(metrics: Metrics) -> Iterator[Finding]:
    rows = metrics["n"]
    if seen := metrics["seen_in_training"]:
        text = f"The model was trained on {seen:,} of these {rows:,} rows, so the figures flatter it."
        yield Finding("warn", f"{text} Evaluate on rows that it has not seen.")
    if metrics["run"].get("split") == "validation":
        text = "These figures come from the validation rows, which also tuned the model, so they flatter it."
        yield Finding("warn", f"{text} Evaluate on a separate test file.")
    if rows < FEW_ROWS:
        yield Finding("warn", f"With only {rows:,} rows, every figure here is rough.")


def _quality(metrics: Metrics) -> Iterator[Finding]:
    if not _beats_guessing(metrics):
        low, guessing = decimal(metrics["macro_f1_interval"][0]), decimal(metrics["guessing_macro_f1"])
        yield Finding("bad", f"Its macro-F1 may be as low as {low}, and guessing earns {guessing}.")
    if absent := [name for name, one in metrics["per_class"].items() if not one["support"]]:
        yield Finding("warn", f"No row has the label {', '.join(absent)}, so that goes untested.")
    caught, wronged = (metrics.get(key, {}).get("rate") for key in ("abuse_recall", "false_positives"))
    if caught is not None and wronged is not None:
        text = f"It flags {percent(caught)} of the abusive rows, and {percent(wronged)} of the clean ones."
        yield Finding("warn" if max(1 - caught, wronged) > ERROR_RATE else "info", text)
    for name, other in metrics["others"].items():
        paired = other["paired"]
        gap = f"{100 * abs(paired['difference']):.1f} points of macro-F1"
        if paired["low"] > 0:
            yield Finding("good", f"It beats {name} by {gap}.")
        elif paired["high"] < 0:
            yield Finding("warn", f"It trails {name} by {gap}.")
        else:
            difference = points(paired["difference"])
            yield Finding("info", f"These rows cannot tell it from {name} ({difference} points of macro-F1).")


def _checks(checks: Metrics) -> Iterator[Finding]:
    if checks["skipped"]:
        yield Finding("warn", checks["skipped"])
    if identity := checks["identity"]:
        name, worst = max(identity["groups"].items(), key=lambda group: group[1]["rate"])
        text = f"It flags {percent(identity['rate'])} of harmless sentences that name an identity group"
        text += f", and {percent(worst['rate'])} at worst ({name})." if worst["rate"] else "."
        yield _judge(identity["rate"] > FALSE_ALARM_RATE or worst["rate"] > GROUP_FALSE_ALARM_RATE, text)
    if disguises := checks["disguises"]:
        name, worst = max(disguises["kinds"].items(), key=lambda kind: kind[1]["recall_loss"])
        mean, most = disguises["recall_loss"], worst["recall_loss"]
        text = f"Disguised spelling costs {100 * mean:.1f} points of recall on average"
        text += f", and {100 * most:.1f} at worst ({name})." if most > 0 else "."
        yield _judge(mean > DISGUISE_LOSS or most > WORST_DISGUISE_LOSS, text)
    if lookalikes := checks["lookalikes"]:
        text = f"It flags {lookalikes['count']} of {lookalikes['n']} innocent phrases that look like abuse."
        yield _judge(lookalikes["rate"] > FALSE_ALARM_RATE, text)
    if post := checks["long_post"]:
        if post["harmless_post_flagged"]:
            yield Finding("warn", "It flags a long post that is harmless throughout.")
        elif not post["n"]:
            yield Finding("warn", f"It misses all {post['probes']} plainly abusive probe sentences.")
        elif post["rate"] < LONG_POST_RECALL:
            missed = post["n"] - post["count"]
            yield Finding("warn", f"It misses {missed} of {post['n']} insults at the end of a long post.")


def _decisions(decisions: Metrics) -> Iterator[Finding]:
    measured, targets = decisions["measured"], decisions["settings"]
    if measured is None:
        return
    yield Finding(
        "info",
        f"If {percent(measured['abuse_rate'])} of comments are abusive, its thresholds send "
        f"{measured['review_per_10k']:,.0f} in 10,000 to review, block {measured['block_per_10k']:,.0f}, "
        f"and let {measured['missed_per_10k']:,.0f} abusive ones through.",
    )
    if targets is None:
        return
    if decisions["abuse_held"]["interval"][1] < targets["review_recall"]:
        found, target = percent(measured["held_recall"]), percent(targets["review_recall"])
        yield Finding("warn", f"The thresholds hold back {found} of abuse, short of the {target} target.")
    if measured["block_precision"] is not None and measured["block_precision"] < targets["block_precision"]:
        found, target = percent(measured["block_precision"]), percent(targets["block_precision"])
        yield Finding("warn", f"Of what it blocks, {found} is abusive, short of the {target} target.")
