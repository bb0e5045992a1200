"""Each kind of classifier as one module on padded tensors, which is what an exporter can trace."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from classifier.linear.baseline import LinearScorer
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import NETWORKS
from kohate_core.batching import Ragged
from kohate_core.layered import Inputs, Stream


class PlmGraph(nn.Module):
    def __init__(self, network: Plm) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Inputs) -> Tensor:
        mask = inputs["attention_mask"]
        states = self.network.encoder.run_padded(inputs["input_ids"], mask)
        return self.network.with_ngrams(self.network.classify(Stream(states, mask.float())), inputs)


class LinearGraph(nn.Module):
    def __init__(self, scorer: LinearScorer) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(torch.tensor(values)) for values in scorer.regression)

    def forward(self, inputs: Inputs) -> Tensor:
        return (self.weight[inputs["columns"]] * inputs["values"][..., None]).sum(1) + self.bias


class Reader(NamedTuple):
    """What turns normalised texts into a graph's inputs."""

    collate: Callable[[Sequence[str]], Inputs]
    window: int
    batch_characters: int


def reader_of(model: Any) -> Reader:
    """`model` is a linear scorer or a network, which need not have its weights."""
    if not isinstance(model, LinearScorer):

        def collate(texts: Sequence[str]) -> Inputs:
            inputs = model.collate(texts)
            return {
                name: value.long() if value.dtype == torch.bool else value for name, value in inputs.items()
            }

        return Reader(collate, model.window, model.batch_characters)

    def collate_ngrams(texts: Sequence[str]) -> Inputs:
        matrix = model.tfidf.transform(texts)
        places = Ragged(np.arange(matrix.nnz), np.diff(matrix.indptr)).padded(np.arange(len(texts)), -1)
        places = np.pad(places, ((0, 0), (0, 1)), constant_values=-1)
        columns, values = np.r_[matrix.indices, 0].astype(np.int64), np.r_[matrix.data, 0].astype(np.float32)
        return {"columns": torch.from_numpy(columns[places]), "values": torch.from_numpy(values[places])}

    return Reader(collate_ngrams, model.window, 8192)


def load_reader(kind: str, folder: Path) -> Reader:
    return reader_of(
        LinearScorer.load(folder) if kind == "linear" else NETWORKS[kind].from_description(folder)
    )


def graph_of(model: Any) -> nn.Module:
    if isinstance(model, LinearScorer):
        return LinearGraph(model)
    return PlmGraph(model.cpu()) if isinstance(model, Plm) else model.cpu()
