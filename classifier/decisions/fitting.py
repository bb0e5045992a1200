"""Fit a policy to held-out labelled rows and to raw comments, or to whichever of them there are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from classifier.categories import CATEGORY_OUTPUTS
from classifier.decisions.abuse import abuse_score, even_log_odds, is_abusive, no_clean_label
from classifier.decisions.calibration import fit_temperature
from classifier.decisions.outcome import Load, measure_outcome
from classifier.decisions.policy import EVEN_ODDS, Policy, category_scores
from classifier.decisions.settings import CATEGORY_RULES, REVIEW_RULES, DecisionSettings
from classifier.decisions.thresholds import (
    Fitted,
    block_threshold,
    budget_threshold,
    hold_thresholds,
    label_threshold,
    recall_threshold,
)
from classifier.decisions.traffic import best_threshold, least_abuse_rate
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.logistic import expit, logit
from kohate_core.messages import _

FEWEST_RAW_ROWS = 100
"""Fewer raw comments than this do not show how common abuse is."""
FEWEST_FAIR_ROWS = 20
BLOCK_SETTINGS = {"abuse_rate", "block_precision", "confidence"}


def check_decisions(
    settings: DecisionSettings,
    space: LabelSpace,
    raw_rows: int,
    kept: DecisionSettings | None = None,
    has_categories: bool = True,
) -> None:
    """Refuse settings that could not be honoured. It needs no scores, so it can run before training.

    Args:
        settings: what is asked.
        space: the model's labels.
        raw_rows: how many raw comments there are.
        kept: the settings of an earlier policy, which has honoured them already.
        has_categories: whether the model scores categories.
    """
    defaults = DecisionSettings()
    changes = settings.changes_from(kept or defaults)
    asked = [name for name in settings.changes_from(defaults) if name in changes]
    if asked and space.clean is None:
        raise KohateError(f"decisions.{asked[0]} needs a harmless label. {no_clean_label(space)}")
    for name in CATEGORY_RULES:
        if getattr(settings, name) and not has_categories:
            raise KohateError(
                f"decisions.{name} needs a model that scores categories, and this one does not. The starter "
                "does, and so does an encoder or a TextCNN that is trained from it."
            )
    if (
        settings.review_budget is not None
        and not raw_rows
        and {"review_budget", *CATEGORY_RULES} & {*changes}
    ):
        raise KohateError(
            "decisions.review_budget is a share of your site's comments, and no raw comments were given to "
            "count it on. Give some with --unlabeled FILE."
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
    starter: np.ndarray | None = None,
    previous: Policy | None = None,
) -> Policy:
    """Calibrate a model's scores and set its thresholds.

    Args:
        logits: `Classifier.outputs` on `validation`: the labels' logits, then any categories'.
        validation: rows that the model did not train on. There may be none. Blocking rests on these alone.
        settings: what the site asks of the thresholds.
        out_of_fold: the logits of the training rows, each from a model that did not see it, and those rows.
        traffic: `Classifier.outputs` on raw comments of the site, repeats included.
        starter: the starter's log odds on raw comments of the site, from `starter_log_odds`.
        previous: the policy that this one replaces. What the new rows cannot show is kept from it.
    """
    space, previous = validation.space, previous or Policy()
    parts = [(logits, validation), *([out_of_fold] if out_of_fold else [])]
    evidence = _Evidence(
        space,
        np.concatenate([_padded(part, space) for part, _rows in parts]),
        np.concatenate([rows.targets for _part, rows in parts]).astype(bool),
        np.concatenate([rows.is_suggested for _part, rows in parts]),
        len(validation),
        _padded(logits[:0] if traffic is None else traffic, space),
        starter,
    )
    has_categories = logits.shape[1] > len(space.names)
    check_decisions(settings, space, len(evidence.traffic), previous.settings, has_categories)
    # With no raw comments, the review budget's threshold cannot be found again. It holds only while the
    # scores keep their calibration.
    frozen = settings.review_budget is not None and not len(evidence.traffic)
    policy = previous if frozen or not evidence.usable else _calibrated(previous, evidence)
    notes: list[str] = []
    if not evidence.usable and len(evidence.targets):
        notes.append(_("The held-out labelled rows are all of one kind, so the scores were not calibrated."))
    elif not evidence.usable and previous == Policy():
        notes.append(_("There were no held-out labelled rows, so the scores were not calibrated."))
    if space.clean is None:
        notes.append(
            _(
                "No review or block thresholds are set, because it is not known which label means harmless. "
                "Name it with --set data.clean_label=LABEL."
            )
        )
    else:
        if has_categories and not frozen:
            held = hold_thresholds(category_scores(evidence.traffic, space), settings)
            policy = policy.model_copy(update={"allow": settings.allow, "hold_thresholds": held})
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
    outputs: np.ndarray
    """Of the validation rows, and then of the out-of-fold rows."""
    targets: np.ndarray
    suggested: np.ndarray
    validation_rows: int
    traffic: np.ndarray
    starter: np.ndarray | None

    @cached_property
    def abusive(self) -> np.ndarray:
        return is_abusive(self.targets, self.space)

    @cached_property
    def usable(self) -> bool:
        """Rows of one kind alone cannot show where the other kind begins."""
        if self.space.clean is None:
            return len(self.targets) > 0
        return bool(self.abusive.any() and not self.abusive.all())


def _padded(outputs: np.ndarray, space: LabelSpace) -> np.ndarray:
    """With a column for each category. One that was not scored gets a probability of 0."""
    if not np.isfinite(outputs).all():
        raise KohateError("The model's scores are not finite. Train it again with a lower learning rate.")
    missing = len(space.names) + len(CATEGORY_OUTPUTS) - outputs.shape[1]
    return np.pad(outputs.astype(float), [(0, 0), (0, missing)], constant_values=-np.inf)


def _calibrated(previous: Policy, evidence: _Evidence) -> Policy:
    space, targets = evidence.space, evidence.targets
    logits = evidence.outputs[:, : len(space.names)]
    # Suggested rows are nearly all close calls, and would make the model look less sure than it is.
    rows = ~evidence.suggested | (np.count_nonzero(~evidence.suggested) < FEWEST_FAIR_ROWS)
    change = fit_temperature(logits[rows] / previous.temperature, targets[rows], space.multi_label)
    policy = previous.model_copy(update={"temperature": previous.temperature * change})
    if not space.multi_label:
        return policy
    by_label = zip(space.names, policy.calibrate(logits, space).T, targets.T, strict=True)
    thresholds = {
        name: label_threshold(scores, truth) for name, scores, truth in by_label if name != space.clean
    }
    return policy.model_copy(update={"label_thresholds": thresholds})


def _with_actions(policy: Policy, evidence: _Evidence, settings: DecisionSettings) -> Policy:
    """`policy` is calibrated, and still holds the previous settings and thresholds, if there were any."""
    space, abusive, traffic = evidence.space, evidence.abusive, evidence.traffic
    scores = abuse_score(policy.calibrate(evidence.outputs, space), space)
    changes = set(settings.changes_from(policy.settings or DecisionSettings()))
    # No threshold can hold a row of an allowed category, so such rows show nothing about one.
    fair = ~evidence.suggested & ~policy.allowed(category_scores(evidence.outputs, space))

    if evidence.usable or changes & BLOCK_SETTINGS or policy.block_threshold is None:
        unseen = fair & (np.arange(len(scores)) < evidence.validation_rows)
        block = block_threshold(scores[unseen & abusive], scores[unseen & ~abusive], settings)
    else:
        block = Fitted(policy.block_threshold)

    default, rate = _default_threshold(policy, evidence, settings)
    if settings.review_budget is not None:
        has_new_evidence = len(traffic) > 0
        if not has_new_evidence and (block.threshold or 1) > (policy.block_threshold or 1):
            raise KohateError(
                "Fewer comments would be blocked, so the model's decisions.review_budget must be counted "
                "again. Give raw comments with --unlabeled FILE."
            )
    else:
        has_new_evidence = evidence.usable or ("abuse_rate" in changes and settings.review_recall is None)
    refit = has_new_evidence or policy.review_threshold is None or not changes.isdisjoint(REVIEW_RULES)
    if not refit:
        review = Fitted(policy.review_threshold)
    elif settings.review_budget is not None:
        review = _within_budget(policy, evidence, settings.review_budget, block.threshold)
    elif settings.review_recall is not None:
        review = recall_threshold(scores[fair & abusive], settings.review_recall, settings.confidence)
    else:
        review = default if settings.threshold is None else Fitted(settings.threshold)

    held_from = review.threshold or 0.0
    policy = policy.model_copy(
        update={
            "review_threshold": held_from,
            # Blocking takes the surest of the comments that are held, and never holds more.
            "block_threshold": None if block.threshold is None else max(block.threshold, held_from),
            "one_threshold": policy.one_threshold or refit,
            "abuse_rate": rate,
            "notes": [fitted.note for fitted in (review, block) if fitted.note],
        }
    )
    measured: dict[str, object] = {}
    if evidence.usable or refit or changes:
        levels = policy.answers(evidence.outputs[~evidence.suggested], space).levels
        expected = measure_outcome(levels > 0, levels > 1, abusive[~evidence.suggested], rate)
        measured = {"expected": expected, "load": None}
    if len(traffic):
        levels = policy.answers(traffic, space).levels
        measured["load"] = Load(rows=len(traffic), review=np.mean(levels == 1), block=np.mean(levels == 2))
    return policy.model_copy(update=measured)


def _within_budget(policy: Policy, evidence: _Evidence, budget: float, block: float | None) -> Fitted:
    """Comments that are held for their category use the budget first. Blocked ones need no reading."""
    by_category = policy.model_copy(update={"review_threshold": np.inf, "block_threshold": block})
    answers = by_category.answers(evidence.traffic, evidence.space)
    undecided = (answers.levels == 0) & ~policy.allowed(answers.categories)
    scores = abuse_score(answers.probabilities, evidence.space)
    return budget_threshold(scores[undecided], budget, len(scores), int((answers.levels == 1).sum()))


def _default_threshold(
    policy: Policy, evidence: _Evidence, settings: DecisionSettings
) -> tuple[Fitted, float | None]:
    """The threshold with the best expected macro-F1, and the site's abuse rate where it is known."""
    space, starter, rate = evidence.space, evidence.starter, settings.abuse_rate
    scores, traffic = (
        abuse_score(policy.calibrate(outputs, space), space)
        for outputs in (evidence.outputs, evidence.traffic)
    )
    if rate is None:
        # A labelled file has each comment once, so the raw comments are compared with it in the same form.
        traffic = traffic[np.unique(evidence.traffic, axis=0, return_index=True)[1]]
    has_traffic, even = len(traffic) >= FEWEST_RAW_ROWS, even_log_odds(space)
    was_estimated = policy.settings is not None and policy.settings.abuse_rate is None
    if rate is None and was_estimated and not (has_traffic and evidence.usable):
        rate = policy.abuse_rate
    if rate is None and has_traffic and not evidence.usable:
        # With no labels to estimate a rate from, the model holds as much as the starter would.
        threshold = EVEN_ODDS if starter is None else np.quantile(traffic, np.mean(starter < 0))
        return Fitted(float(threshold)), None

    rows = slice(None if evidence.usable else 0)
    best = best_threshold(
        logit(scores[rows]) - even,
        evidence.abusive[rows],
        logit(traffic) - even if has_traffic else None,
        rate,
        len(space.names) - 1,
        evidence.suggested[rows],
        0.0 if starter is None else least_abuse_rate(starter),
    )
    threshold = float(expit(best.threshold + even))
    if has_traffic or rate is not None:
        return Fitted(threshold), best.abuse_rate
    note = _(
        "The threshold suits traffic with {rate:.0%} abuse, and a real site usually has far less. Give "
        "{rows} or more of its raw comments with --unlabeled FILE, or set decisions.abuse_rate.",
        rate=best.abuse_rate,
        rows=FEWEST_RAW_ROWS,
    )
    return Fitted(threshold, note), None
