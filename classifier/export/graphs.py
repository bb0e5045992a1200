"""Each kind of classifier as one module on padded tensors, which is what an exporter can trace."""

from typing import Any

import torch
from torch import Tensor, nn

from classifier.linear.baseline import LinearScorer
from classifier.networks.plm.network import Plm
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


def graph_of(model: Any) -> nn.Module:
    if isinstance(model, LinearScorer):
        return LinearGraph(model)
    return PlmGraph(model.cpu()) if isinstance(model, Plm) else model.cpu()
