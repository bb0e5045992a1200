"""Train a Korean hate-speech filter from a few hundred labels and a heap of raw comments.

Everything that users import is here. Each name loads on first use, which keeps start-up quick.
"""

from importlib.metadata import version
from typing import TYPE_CHECKING

from kohate.installation import refuse_shadows
from kohate_core.lazy import lazy_exports

if TYPE_CHECKING:
    from classifier.embeddings.vectors import Vectors as Vectors
    from classifier.model import Classifier as Classifier
    from classifier.prediction import Prediction as Prediction
    from classifier.rules import RuleMatch as RuleMatch
    from classifier.rules import Rules as Rules
    from classifier.spans import Span as Span
    from kohate.augmenter import Augmenter as Augmenter
    from kohate.commands.augment import augment as augment
    from kohate.commands.calibrate import calibrate as calibrate
    from kohate.commands.data import analogy as analogy
    from kohate.commands.data import fetch as fetch
    from kohate.commands.data import inspect as inspect
    from kohate.commands.data import neighbours as neighbours
    from kohate.commands.evaluate import evaluate as evaluate
    from kohate.commands.export import export as export
    from kohate.commands.predict import predict as predict
    from kohate.commands.pretrain import embed as embed
    from kohate.commands.pretrain import mlm as mlm
    from kohate.commands.run import demo as demo
    from kohate.commands.run import run as run
    from kohate.commands.serve import serve as serve
    from kohate.commands.study import study as study
    from kohate.commands.suggest import suggest as suggest
    from kohate.commands.train import train as train
    from kohate_core.errors import KohateError as KohateError

_NAMES = {
    "classifier.embeddings.vectors": ["Vectors"],
    "classifier.model": ["Classifier"],
    "classifier.prediction": ["Prediction"],
    "classifier.rules": ["RuleMatch", "Rules"],
    "classifier.spans": ["Span"],
    "kohate.augmenter": ["Augmenter"],
    "kohate.commands.augment": ["augment"],
    "kohate.commands.data": ["analogy", "fetch", "inspect", "neighbours"],
    "kohate.commands.export": ["export"],
    "kohate.commands.run": ["demo", "run"],
    "kohate.commands.calibrate": ["calibrate"],
    "kohate.commands.evaluate": ["evaluate"],
    "kohate.commands.predict": ["predict"],
    "kohate.commands.serve": ["serve"],
    "kohate.commands.study": ["study"],
    "kohate.commands.suggest": ["suggest"],
    "kohate.commands.pretrain": ["embed", "mlm"],
    "kohate.commands.train": ["train"],
    "kohate_core.errors": ["KohateError"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
__version__ = version("kohate")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


refuse_shadows()
