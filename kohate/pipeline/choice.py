"""The choice between a run's trained model and its baseline."""

from classifier.metrics import macro_f1, paired_difference
from classifier.model import Classifier
from classifier.prediction import answer
from kohate.config import Config
from kohate.data.splits import Splits
from kohate_core.messages import _

# On few validation rows the weaker model is often ahead by chance. So the baseline must lead in nearly all
# bootstrap resamples, of enough rows for a bootstrap to mean something.
NEARLY_ALL, FEWEST_ROWS = 0.975, 50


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
    ours, theirs = (answer(model, validation.texts).chosen for model in (trained, baseline))
    scores = macro_f1(truth, ours), macro_f1(truth, theirs)
    evidence = _(
        "on {rows:,} validation rows its macro-F1 is {ours:.3f}, and the baseline's {theirs:.3f}",
        rows=len(truth),
        ours=scores[0],
        theirs=scores[1],
    )
    if scores[0] >= scores[1]:
        return True, _("The trained model was kept: {evidence}.", evidence=evidence)
    if len(truth) < FEWEST_ROWS or paired_difference(truth, theirs, ours).share_above_zero < NEARLY_ALL:
        return True, _(
            "The trained model was kept: {evidence}, a gap that so few rows give by chance.",
            evidence=evidence,
        )
    return False, _(
        "The linear baseline was kept in place of the trained model: {evidence}.", evidence=evidence
    )
