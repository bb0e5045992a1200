"""Settings of a classifier on a pretrained encoder."""

from typing import Literal

from pydantic import Field

from kohate_core.encoders.hub import DEFAULT_MODEL
from kohate_core.fit.settings import StepSettings
from kohate_core.settings import Settings

Head = Literal["mean", "first", "two-layer", "cnn", "max"]


class PlmSettings(Settings):
    model: str = DEFAULT_MODEL
    """A folder, hub name or `starter`: ELECTRA, BERT, RoBERTa, XLM-R, ModernBERT, DeBERTa or DistilBERT."""
    head: Head = "mean"
    """A linear layer on the mean or the first token, two layers, TextCNN's filters, or one-token filters."""
    head_rate: float = Field(0.5, gt=0)
    """The head's learning rate as a multiple of the encoder's. A high one undoes the probe."""
    probe: bool = True
    """Start the head from a regression on the layer that best predicts the labels, and drop those above."""
    frozen_share: float = Field(0.0, ge=0, lt=1)
    """The share of layers, from the bottom, that stay frozen. Their output is computed once."""
    train_embeddings: bool = False
    """Also train the embedding tables, when no layer is frozen. A few labels touch few of their rows."""
    dropout: float = Field(0.0, ge=0, le=0.9)
    """Dropout in the encoder and the head. It shifts the features that the probe was fitted to."""
    pool_rows: int = Field(100_000, ge=1)
    """The most unlabeled comments that MixText draws from. The masked LM and the vectors read more."""
    fit: StepSettings = StepSettings(batch_size=16, epochs=4, min_steps=400, learning_rate=3e-5)

    def frozen_layers(self, depth: int) -> int:
        return min(round(self.frozen_share * depth), depth - 1)
