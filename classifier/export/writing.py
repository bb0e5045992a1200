"""Writing a classifier as ONNX."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from classifier.export.quantising import quantise
from classifier.linear.baseline import LinearScorer
from classifier.networks.plm.network import Plm
from classifier.runtime import GRAPH, load_reader
from kohate_core.layered import Inputs, Stream, as_tensors

TRACED_TEXTS = ["오늘 날씨가 정말 좋네요 산책 가야지", "ㅋㅋ 뭐라는 거야 OK", "배송이 너무 느려요"]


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
    """The classifier as one module on padded tensors, which is what an exporter can trace."""
    if isinstance(model, LinearScorer):
        return LinearGraph(model)
    return PlmGraph(model.cpu()) if isinstance(model, Plm) else model.cpu()


def write_onnx(model: Any, folder: Path, int8: bool) -> None:
    """`model` is a linear scorer or a network in fp32. What its collation needs is saved beside the graph."""
    if isinstance(model, LinearScorer):
        model.save(folder)
    else:
        model.save_description(folder)
    kind = "linear" if isinstance(model, LinearScorer) else "plm" if isinstance(model, Plm) else "textcnn"
    reader = load_reader(kind, folder)
    example = as_tensors(reader.collate(TRACED_TEXTS))
    shapes = {
        name: dict.fromkeys(range(value.ndim), torch.export.Dim.AUTO) for name, value in example.items()
    }
    # The exporter reports on its own internals at length. The result is checked against the model instead.
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph_of(model).eval(),
                kwargs={"inputs": example},
                dynamic_shapes={"inputs": shapes},
                input_names=list(example),
                output_names=["logits"],
                dynamo=True,
                verbose=False,
            )
            assert program is not None
            # The exporter notes where each node came from, with paths of this machine.
            for node in program.model.graph.all_nodes():
                node.metadata_props.clear()
            program.save(folder / GRAPH)
            if int8:
                quantise(folder / GRAPH, reader)
    finally:
        logging.disable(logging.NOTSET)
