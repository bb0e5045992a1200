"""One spec for each kind of model: what it is called, and how its folder is opened."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from classifier.manifest import Kind, Manifest
from classifier.runtime import GRAPH, OnnxScorer
from classifier.scorer import Scorer
from classifier.teacher.blend import TEACHER_FOLDER, Blend
from kohate_core.settings import Precision


@dataclass(frozen=True)
class ModelSpec:
    title: str
    is_network: bool
    """Networks train by steps, so they can be mixed, and can learn from views and from a teacher."""
    load: Callable[[Manifest, Path, Precision], Scorer]


# Each loader imports what it needs, so that a linear model opens without torch.
def _linear(manifest: Manifest, folder: Path, precision: Precision) -> Scorer:
    from classifier.linear.baseline import LinearScorer

    return LinearScorer.load(folder)


def _teacher(manifest: Manifest, folder: Path, precision: Precision) -> Scorer:
    from classifier.teacher.model import Teacher

    return Teacher.load(manifest, folder, lambda prior, home: load_scorer(prior, home, precision))


def _network(manifest: Manifest, folder: Path, precision: Precision) -> Scorer:
    from classifier.networks.scoring import NeuralScorer

    return NeuralScorer.load(manifest.kind, folder, precision)


KINDS: dict[Kind, ModelSpec] = {
    "linear": ModelSpec("Logistic regression on TF-IDF of syllable and jamo n-grams", False, _linear),
    "teacher": ModelSpec("Logistic regression on n-grams and priors", False, _teacher),
    "textcnn": ModelSpec("TextCNN", True, _network),
    "plm": ModelSpec("Pretrained encoder", True, _network),
}


def load_scorer(manifest: Manifest, folder: Path, precision: Precision) -> Scorer:
    scorer: Scorer
    # The starter has a graph beside its weights, so that it answers without waiting for torch to load.
    if manifest.runtime == "onnx" or ((folder / GRAPH).is_file() and precision != "bf16"):
        scorer = OnnxScorer(manifest.kind, folder)
    else:
        scorer = KINDS[manifest.kind].load(manifest, folder, precision)
    if not manifest.teacher_share:
        return scorer
    home = folder / TEACHER_FOLDER
    teacher = load_scorer(own := Manifest.load(home), home, precision)
    # The band was set with the teacher's labels, whichever of them `calibrate` has since called harmless.
    return Blend(scorer, teacher, manifest.teacher_share, own.space, manifest.network_band)
