"""Running a network over many texts, and keeping it in a folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from classifier.networks.base import Network
from classifier.networks.plm.network import Plm
from classifier.networks.textcnn.network import TextCnn
from kohate_core.batching import in_batches
from kohate_core.encoders.inference import for_inference
from kohate_core.layered import Inputs
from kohate_core.runtime.hardware import Precision, autocast, device, sized_for_device, to_device
from kohate_core.runtime.ranks import map_across_ranks

NETWORKS: dict[str, type[Network]] = {"plm": Plm, "textcnn": TextCnn}


def over_texts(
    network: Network,
    function: Callable[[Inputs], Tensor],
    texts: Sequence[str],
    precision: Precision,
    across_ranks: bool = False,
) -> np.ndarray:
    """`function` of each text's inputs, in order."""

    @torch.no_grad()
    def run(batch: list[str]) -> np.ndarray:
        with autocast(precision):
            return function(to_device(network.collate(batch), device())).float().cpu().numpy()

    if network.training:
        network.eval()
    characters = sized_for_device(network.batch_characters)
    return in_batches(run, texts, characters, map_across_ranks if across_ranks else map)


class NeuralScorer:
    def __init__(self, kind: str, network: Network, precision: Precision) -> None:
        self.kind, self.network, self.window = kind, network.to(device()).eval(), network.window
        self.precision: Precision = "fp32"
        if isinstance(network, Plm):
            self.precision = for_inference(network.encoder, network.encoder, network.tokenizer, precision)

    @classmethod
    def load(cls, kind: str, folder: Path, precision: Precision) -> Self:
        network = NETWORKS[kind].from_description(folder)
        stored, wanted = load_file(folder / "weights.safetensors"), network.state_dict()
        # A small encoder's weights are stored in half precision.
        network.load_state_dict({name: stored[name].to(wanted[name].dtype) for name in wanted}, assign=True)
        return cls(kind, network, precision)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        return over_texts(self.network, self.network, texts, self.precision)
