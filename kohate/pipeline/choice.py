"""The choice between a run's trained model and its baseline."""

import numpy as np

from classifier.metrics import macro_f1, paired_difference
from classifier.model import Classifier
from classifier.prediction import answer
from kohate.config import Config
from kohate.data.splits import Splits
from kohate_core.messages import _

# On a few dozen validation rows the weaker model is often ahead on macro-F1 by chance. The baseline wins if
# it leads in nearly all resamples, or in most of them and on the log loss too, which is far less noisy.
NEARLY_ALL, MOST = 0.975, 0.8


def choose(trained: Classifier, baseline: Classifier, splits: Splits, config: Config) -> tuple[bool, str]:
    """Whether to hand over the trained model, and why. Test rows have no say in it."""
    validation = splits.validation
    if config.run.keep == "trained":
        return True, "The trained model was kept, as run.keep asks."
    if config.decisions.allow or config.decisions.always_hold:
        return True, "The trained model was kept, since the baseline has no categories to decide by."
    if not len(validation):
        return (
            True,
            "The trained model was kept. There are no validation rows to compare it with the baseline.",
        )
    truth = validation.targets
    answers = [answer(model, validation.texts) for model in (trained, baseline)]
    probabilities, (ours, theirs) = (
        [each.probabilities for each in answers],
        (each.chosen for each in answers),
    )
    scores = macro_f1(truth, ours), macro_f1(truth, theirs)
    evidence = _(
        "on {rows:,} validation rows its macro-F1 is {ours:.3f}, and the baseline's {theirs:.3f}",
        rows=len(truth),
        ours=scores[0],
        theirs=scores[1],
    )
    if scores[0] >= scores[1]:
        return True, _("The trained model was kept: {evidence}.", evidence=evidence)
    our_loss, their_loss = (-np.log(np.where(truth, each, 1 - each) + 1e-9).mean() for each in probabilities)
    needed = MOST if their_loss < our_loss else NEARLY_ALL
    if paired_difference(truth, theirs, ours).share_above_zero < needed:
        return True, _(
            "The trained model was kept: {evidence}, a gap that so few rows give by chance.",
            evidence=evidence,
        )
    return False, _(
        "The linear baseline was kept in place of the trained model: {evidence}.", evidence=evidence
    )
