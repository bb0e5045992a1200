"""From a model's logits to probabilities, labels, and allow, review or block."""

from typing import TYPE_CHECKING

from kohate_core.lazy import lazy_exports

if TYPE_CHECKING:
    from classifier.decisions.abuse import abuse_score, is_abusive
    from classifier.decisions.fitting import check_decisions, fit_policy
    from classifier.decisions.policy import Policy
    from classifier.decisions.settings import DecisionSettings

__all__ = ["DecisionSettings", "Policy", "abuse_score", "check_decisions", "fit_policy", "is_abusive"]

# Loaded on first use, so that reading the settings imports neither numpy nor scipy.
_MODULES = {
    "DecisionSettings": ".settings",
    "Policy": ".policy",
    "abuse_score": ".abuse",
    "check_decisions": ".fitting",
    "fit_policy": ".fitting",
    "is_abusive": ".abuse",
}
__getattr__ = lazy_exports(__name__, _MODULES)
