"""Settings that all classifiers share."""

from typing import Literal

from pydantic import Field

from classifier.networks.textcnn.settings import TextCnnSettings
from classifier.text.normalise import Normalisation
from kohate_core.encoders.hub import STARTER
from kohate_core.fit.settings import StepSettings
from kohate_core.settings import Settings

NO_PRIOR = "none"


class TrainSettings(Settings):
    classifier: Literal["plm", "textcnn", "teacher", "linear"] = "plm"
    """A pretrained encoder, a TextCNN, the teacher alone, or the TF-IDF baseline."""
    method: Literal["supervised", "tmix", "mixtext"] | None = None
    """Unset, it is `mixtext` where there is unlabeled text, and `supervised` where there is none."""
    labels_per_class: int | None = Field(None, ge=1)
    """Keep this many labelled rows of each class, validation included. The rest lose their labels."""
    validation_share: float = Field(0.1, ge=0, lt=1)
    """The share of the labelled rows held out for validation, up to 2,000 rows."""
    balance: float = Field(1.0, ge=0, le=1)
    """1 trains as if the classes were of equal size (logit adjustment), and 0 leaves them as they come."""
    normalisation: Normalisation = "undisguise-2"
    """What is done to text before the model reads it. The model folder remembers it."""
    hardening: bool = True
    """Train on disguised copies of the labelled rows, and on the bundled contrast sentences."""
    average: float = Field(0.2, ge=0, lt=1)
    """Keep a moving average of the network's weights over about this share of the steps; 0 keeps none."""
    start_from: str = STARTER
    """The model to learn from before the labels: `starter`, an earlier model's folder, or `none`."""
    seed_words: tuple[str, ...] = ()
    """Your own list of abusive words, as a further feature of the teacher."""
    blend: float | None = Field(None, ge=0, lt=1)
    """The teacher's share of the logits. Unset, 0.5, or 0.2 for a large encoder with no starting model."""


class TextCnnTraining(TextCnnSettings):
    """A TextCNN's shape, which its folder stores, and how it is trained, which it does not."""

    fit: StepSettings = StepSettings(batch_size=32, epochs=6, min_steps=100, learning_rate=3e-3)

    def shape(self) -> TextCnnSettings:
        return TextCnnSettings(**self.model_dump(exclude={"fit"}))
