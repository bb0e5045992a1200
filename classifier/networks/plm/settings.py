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
    head_rate: float = Field(1.0, gt=0)
    """The head's learning rate as a multiple of the encoder's. A high one undoes the probe."""
    probe: bool = True
    """Start the head from a regression on the layer that best predicts its targets, and drop those above."""
    frozen_share: float = Field(0.0, ge=0, lt=1)
    """The share of layers, from the bottom, that stay frozen. Their output is computed once."""
    dropout: float = Field(0.0, ge=0, le=0.9)
    """Dropout in the encoder and the head. It shifts the features that the probe was fitted to."""
    mask_rate: float = Field(0.1, ge=0, lt=1)
    """The share of tokens that are masked in training, unless layers are frozen."""
    fit: StepSettings = StepSettings(batch_size=16, epochs=6, min_steps=60)

    def frozen_layers(self, depth: int) -> int:
        return min(round(self.frozen_share * depth), depth - 1)
