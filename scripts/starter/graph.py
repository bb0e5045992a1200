"""An ONNX graph of the filter that reads its weights from the model's own safetensors file."""

import json
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from classifier.export.runtime import GRAPH
from classifier.export.writing import write_onnx
from classifier.networks.scoring import NeuralScorer

WEIGHTS = "weights.safetensors"


def write_graph(folder: Path) -> None:
    """The wheel then holds the weights once, in half precision, for both torch and ONNX Runtime."""
    with tempfile.TemporaryDirectory() as scratch:
        write_onnx(NeuralScorer.load("plm", folder, "fp32").network, Path(scratch), int8=False)
        model = onnx.load(Path(scratch, GRAPH))
    content = (folder / WEIGHTS).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    stored = json.loads(content[8:start])
    for tensor in model.graph.initializer:
        if (entry := stored.get(tensor.name.removeprefix("network."))) and entry["shape"] == list(
            tensor.dims
        ):
            first, last = entry["data_offsets"]
            name = tensor.name
            tensor.CopyFrom(
                TensorProto(name=f"{name}.half", dims=entry["shape"], data_type=TensorProto.FLOAT16)
            )
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": WEIGHTS, "offset": start + first, "length": last - first}.items():
                tensor.external_data.add(key=key, value=str(value))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    # The exporter notes where each node came from, with the paths of the machine that ran it.
    graph = model.graph
    for part in (
        model,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del part.metadata_props[:]
    (folder / GRAPH).write_bytes(model.SerializeToString())
