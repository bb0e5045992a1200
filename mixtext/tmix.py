"""TMix: interpolating rows of a batch at a hidden layer."""

from typing import NamedTuple

from torch import Tensor

from kohate_core.errors import KohateError
from kohate_core.layered import Hidden, LayeredModel, Stream


class Mix(NamedTuple):
    layer: int
    weight: float
    """The share that a row keeps of itself."""
    partners: Tensor

    def of(self, values: Tensor) -> Tensor:
        return values.lerp(values.index_select(0, self.partners), 1 - self.weight)

    def of_hidden(self, hidden: Hidden) -> Hidden:
        """A mixed pair covers the union of its masks, and each position counts as far as it is present."""
        return tuple(Stream(self.of(stream.states), self.of(stream.mask.float())) for stream in hidden)


def check_layers(layers: tuple[int, ...], lowest: int, depth: int) -> None:
    for layer in layers:
        if not lowest <= layer <= depth:
            frozen = f", {lowest} of them frozen" if lowest else ""
            raise KohateError(
                f"mixtext.layers names layer {layer}, but the model has {depth} layers{frozen}. Choose "
                f"from {lowest} to {depth}, or leave it empty to follow the depth."
            )


def mix_layers(model: LayeredModel, chosen: tuple[int, ...]) -> tuple[int, ...]:
    check_layers(chosen, model.lowest_mix_layer, model.depth)
    return chosen or model.default_mix_layers()
