"""Fit a policy to held-out labelled rows and to raw comments, or to whichever of them there are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from classifier.decisions.abuse import abuse_score, even_log_odds, is_abusive, no_clean_label
from classifier.decisions.calibration import fit_temperature
from classifier.decisions.outcome import Load, measure_outcome
from classifier.decisions.policy import Policy
from classifier.decisions.settings import REVIEW_RULES, DecisionSettings
from classifier.decisions.thresholds import (
    Fitted,
    block_threshold,
    budget_threshold,
    label_threshold,
    recall_threshold,
)
from classifier.decisions.traffic import best_threshold
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled, LabelSpace

FEWEST_RAW_ROWS = 100
"""Fewer raw comments than this do not show how common abuse is."""
FEWEST_FAIR_ROWS = 20
BLOCK_SETTINGS = {"abuse_rate", "block_precision", "confidence"}


def check_decisions(
    settings: DecisionSettings, space: LabelSpace, raw_rows: int, kept: DecisionSettings | None = None
) -> None:
    """Refuse settings that could not be honoured. It needs no scores, so it can run before training.

    Args:
        settings: what is asked.
        space: the model's labels.
        raw_rows: how many raw comments there are.
        kept: the settings of an earlier policy, which has honoured them already.
    """
    defaults = DecisionSettings()
    asked = [
        name for name in settings.changes_from(defaults) if name in settings.changes_from(kept or defaults)
    ]
    if asked and space.clean is None:
        raise KohateError(f"decisions.{asked[0]} needs a harmless label. {no_clean_label(space)}")
    if "review_budget" in asked and not raw_rows:
        raise KohateError(
            "decisions.review_budget is a share of your site's comments, and no raw comments were given. "
            "Give some with --unlabeled FILE."
        )
    if "block_precision" in asked and settings.abuse_rate is None:
        raise KohateError(
            "decisions.block_precision depends on how common abuse is on your site. Give that share too, as "
            "in --set decisions.abuse_rate=0.02."
        )
    if "confidence" in asked and settings.abuse_rate is None and settings.review_recall is None:
        raise KohateError(
            "decisions.confidence applies to decisions.review_recall, and to blocking, which needs "
            "decisions.abuse_rate. Set one of them too."
        )


def fit_policy(
    logits: np.ndarray,
    validation: Labelled,
    settings: DecisionSettings,
    *,
    out_of_fold: tuple[np.ndarray, Labelled] | None = None,
    traffic: np.ndarray | None = None,
    previous: Policy | None = None,
) -> Policy:
    """Calibrate a model's scores and set its thresholds.

    Args:
        logits: the model's raw outputs on `validation`.
        validation: rows that the model did not train on. There may be none. Blocking rests on these alone.
        settings: what the site asks of the thresholds.
        out_of_fold: the logits of the training rows, each from a model that did not see it, and those rows.
        traffic: the model's logits on raw comments of the site.
        previous: the policy that this one replaces. What the new rows cannot show is kept from it.
    """
    space, previous = validation.space, previous or Policy()
    parts = [(logits, validation), *([out_of_fold] if out_of_fold else [])]
    evidence = _Evidence(
        space,
        np.concatenate([_checked(part, space) for part, _ in parts]),
        np.concatenate([rows.targets for _, rows in parts]).astype(bool),
        np.concatenate([rows.is_suggested for _, rows in parts]),
        len(validation),
        _checked(traffic, space),
    )
    check_decisions(settings, space, len(evidence.traffic), previous.settings)
    # With no raw comments, the review budget's threshold cannot be found again. It holds only while the
    # scores keep their calibration.
    frozen = settings.review_budget is not None and not len(evidence.traffic)
    policy = previous if frozen or not evidence.usable else _calibrated(previous, evidence)
    notes = []
    if not evidence.usable and (len(evidence.targets) or previous == Policy()):
        lacking = "rows of both kinds, abusive and harmless" if len(evidence.targets) else "labelled rows"
        notes.append(f"There were no held-out {lacking}, so the scores were not calibrated.")
    if space.clean is None:
        notes.append(f"No review or block thresholds are set. {no_clean_label(space)}")
    else:
        policy = _with_actions(policy, evidence, settings)
        notes += policy.notes
    if evidence.usable:
        counts = {
            "validation_rows": len(validation),
            "out_of_fold_rows": len(evidence.targets) - len(validation),
        }
        policy = policy.model_copy(update=counts)
    return policy.model_copy(update={"settings": settings, "notes": notes})


@dataclass(frozen=True)
class _Evidence:
    space: LabelSpace
    logits: np.ndarray
    """Of the validation rows, and then of the out-of-fold rows."""
    targets: np.ndarray
    suggested: np.ndarray
    validation_rows: int
    traffic: np.ndarray

    @cached_property
    def abusive(self) -> np.ndarray:
        return is_abusive(self.targets, self.space)

    @cached_property
    def usable(self) -> bool:
        """Rows of one kind alone cannot show where the other kind begins."""
        if self.space.clean is None:
            return len(self.targets) > 0
        return bool(self.abusive.any() and not self.abusive.all())


def _checked(logits: np.ndarray | None, space: LabelSpace) -> np.ndarray:
    rows = np.asarray(() if logits is None else logits, dtype=float).reshape(-1, len(space.names))
    if not np.isfinite(rows).all():
        raise KohateError("The model's scores are not finite. Train it again with a lower learning rate.")
    return rows


def _calibrated(previous: Policy, evidence: _Evidence) -> Policy:
    space, targets = evidence.space, evidence.targets
    # Suggested rows are nearly all close calls, and would make the model look less sure than it is.
    rows = ~evidence.suggested | (np.count_nonzero(~evidence.suggested) < FEWEST_FAIR_ROWS)
    change = fit_temperature(evidence.logits[rows] / previous.temperature, targets[rows], space.multi_label)
    policy = previous.model_copy(update={"temperature": previous.temperature * change})
    if not space.multi_label:
        return policy
    by_label = zip(space.names, policy.calibrate(evidence.logits, space).T, targets.T, strict=True)
    thresholds = {
        name: label_threshold(scores, truth) for name, scores, truth in by_label if name != space.clean
    }
    return policy.model_copy(update={"label_thresholds": thresholds})


def _with_actions(policy: Policy, evidence: _Evidence, settings: DecisionSettings) -> Policy:
    """`policy` is calibrated, and still holds the previous settings and thresholds, if there were any."""
    space, abusive, fair = evidence.space, evidence.abusive, ~evidence.suggested
    scores, traffic = (
        abuse_score(policy.calibrate(logits, space), space) for logits in (evidence.logits, evidence.traffic)
    )
    changes = set(settings.changes_from(policy.settings or DecisionSettings()))

    if evidence.usable or changes & BLOCK_SETTINGS or policy.block_threshold is None:
        unseen = fair & (np.arange(len(scores)) < evidence.validation_rows)
        block = block_threshold(scores[unseen & abusive], scores[unseen & ~abusive], settings)
    else:
        block = Fitted(policy.block_threshold)

    best, rate = _best_for_traffic(scores, traffic, evidence, settings, policy)
    if settings.review_budget is not None:
        has_news = len(traffic) > 0
        if not has_news and (block.threshold or 1) > (policy.block_threshold or 1):
            raise KohateError(
                "Fewer comments would be blocked, so the model's decisions.review_budget must be counted "
                "again. Give raw comments with --unlabeled FILE."
            )
    else:
        has_news = evidence.usable or ("abuse_rate" in changes and settings.review_recall is None)
    refitted = has_news or policy.review_threshold is None or not changes.isdisjoint(REVIEW_RULES)
    if refitted:
        review = _review_threshold(settings, scores[fair & abusive], traffic, block.threshold) or best
    else:
        review = Fitted(policy.review_threshold)

    held_from = review.threshold or 0.0
    # Blocking takes the surest of the comments that are held, and never holds more.
    blocked_from = np.inf if block.threshold is None else max(block.threshold, held_from)
    update: dict[str, object] = {
        "review_threshold": held_from,
        "block_threshold": None if block.threshold is None else blocked_from,
        "one_threshold": policy.one_threshold or refitted,
        "abuse_rate": rate,
        "notes": [fitted.note for fitted in (review, block) if fitted.note],
    }
    if evidence.usable or refitted or changes:
        held, blocked = scores[fair] >= held_from, scores[fair] >= blocked_from
        update["expected"] = measure_outcome(held, blocked, abusive[fair], rate)
        update["load"] = None
    if len(traffic):
        blocked = traffic >= blocked_from
        reviewed = (traffic >= held_from) & ~blocked
        update["load"] = Load(rows=len(traffic), review=reviewed.mean(), block=blocked.mean())
    return policy.model_copy(update=update)


def _review_threshold(
    settings: DecisionSettings, abusive_scores: np.ndarray, traffic: np.ndarray, block: float | None
) -> Fitted | None:
    """The threshold that the settings ask for, if they ask for one."""
    if settings.review_budget is not None:
        return budget_threshold(traffic, settings.review_budget, block)
    if settings.review_recall is not None:
        if not len(abusive_scores):
            raise KohateError(
                "decisions.review_recall needs abusive labelled rows that the model was not trained on and "
                "`suggest` did not pick, and there are none. Label some, or use decisions.review_budget, "
                "which needs only raw comments."
            )
        return recall_threshold(abusive_scores, settings.review_recall, settings.confidence)
    return None if settings.threshold is None else Fitted(settings.threshold)


def _best_for_traffic(
    scores: np.ndarray, traffic: np.ndarray, evidence: _Evidence, settings: DecisionSettings, previous: Policy
) -> tuple[Fitted, float | None]:
    """The threshold with the best expected macro-F1, and the site's abuse rate where it is known."""
    has_traffic = len(traffic) >= FEWEST_RAW_ROWS
    rate = settings.abuse_rate
    was_estimated = previous.settings is not None and previous.settings.abuse_rate is None
    if rate is None and was_estimated and not (has_traffic and evidence.usable):
        rate = previous.abuse_rate
    even = even_log_odds(evidence.space)
    rows = slice(None if evidence.usable else 0)
    best = best_threshold(
        logit(scores[rows]) - even,
        evidence.abusive[rows],
        logit(traffic) - even if has_traffic else None,
        rate,
        len(evidence.space.names) - 1,
        evidence.suggested[rows],
    )
    threshold = float(expit(best.threshold + even))
    if has_traffic or rate is not None:
        return Fitted(threshold), best.abuse_rate if evidence.usable else rate
    note = (
        f"The threshold suits traffic with {best.abuse_rate:.0%} abuse, and a real site usually has far "
        f"less. Give {FEWEST_RAW_ROWS} or more of its raw comments with --unlabeled FILE, or set "
        "decisions.abuse_rate."
    )
    return Fitted(threshold, note), None
