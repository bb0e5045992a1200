"""A TextCNN that reads a training batch in groups of like length, since most of a mixed batch is padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from classifier.networks.base import Network
from kohate_core.layered import Hidden, LayeredModel, Stream

# A few comments are far longer than the rest, so a batch is padded in groups of like length. The number of
# groups is fixed, because under ZeRO-3 every rank must make the same calls.
GROUP_ENDS = (0.55, 0.88)


class ByLength(LayeredModel):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.depth = network, network.depth

    def default_mix_layers(self) -> tuple[int, ...]:
        return self.network.default_mix_layers()

    def collate(self, texts: Sequence[str]) -> dict[str, Any]:
        order = np.argsort([len(text) for text in texts], kind="stable")
        groups = np.split(order, [round(share * len(texts)) for share in GROUP_ENDS])
        batches = (self.network.collate([texts[row] for row in rows.tolist()]) for rows in groups)
        return {
            "groups": dict(enumerate(batches)),
            "places": torch.from_numpy(order.argsort()),
        }

    def run_to(self, inputs: dict[str, Any], layer: int) -> Hidden:
        def joined(parts: tuple[Stream, ...]) -> Stream:
            longest = max(part.mask.shape[1] for part in parts)
            states = [functional.pad(part.states, (0, 0, 0, longest - part.mask.shape[1])) for part in parts]
            masks = [functional.pad(part.mask, (0, longest - part.mask.shape[1])) for part in parts]
            return Stream(*(torch.cat(each).index_select(0, inputs["places"]) for each in (states, masks)))

        hiddens = [self.network.run_to(group, layer) for group in inputs["groups"].values()]
        return tuple(map(joined, zip(*hiddens, strict=True)))

    def run_from(self, hidden: Hidden, layer: int) -> Tensor:
        return self.network.run_from(hidden, layer)
