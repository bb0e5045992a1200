"""What training, prediction and the model folder need from a neural classifier."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from torch import Tensor, nn

from classifier.linear.bag import NgramBag
from kohate_core.layered import Inputs, LayeredModel


class Network(LayeredModel):
    output: nn.Linear
    """The last layer, from `features` to logits."""
    ngrams: NgramBag | None
    """A linear path that goes round `output`."""
    window: int
    """The most characters of one text that are read at once. Longer text is windowed by the caller."""
    batch_characters: int
    """A good size for a prediction batch."""

    @abstractmethod
    def collate(self, texts: Sequence[str]) -> Inputs:
        """Normalised texts, empty ones too, as CPU tensors."""

    @abstractmethod
    def features(self, inputs: Inputs) -> Tensor:
        """`[rows, width]`: what `output` reads."""

    def remember(self, texts: Iterable[str]) -> None:
        """Training will see only these texts, so work that never changes may be done once."""

    @abstractmethod
    def save_description(self, folder: Path) -> None:
        """Write all that `from_description` needs, apart from the state dict."""

    @classmethod
    @abstractmethod
    def from_description(cls, folder: Path) -> Self:
        """An untrained network of the saved shape. It runs no code from the folder."""
