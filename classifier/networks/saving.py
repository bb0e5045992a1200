"""Writing a network into a model folder."""

import json
import tempfile
from pathlib import Path

from safetensors.torch import save_file

from classifier.export.writing import write_onnx
from classifier.networks.base import Network
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import NeuralScorer
from classifier.runtime import GRAPH
from kohate_core.encoders.loading import is_small

WEIGHTS = "weights.safetensors"


def save_network(network: Network, folder: Path) -> None:
    """A small encoder also gets an ONNX graph, so that it answers at once and runs without torch."""
    network.save_description(folder)
    with_graph = isinstance(network, Plm) and is_small(network.encoder.config)
    weights = {
        name: (weight.half() if with_graph else weight).contiguous()
        for name, weight in network.state_dict().items()
    }
    save_file(weights, folder / WEIGHTS)
    if with_graph:
        _write_graph(folder)


def _write_graph(folder: Path) -> None:
    """The graph reads the safetensors file, so the folder holds the weights once for both runtimes."""
    import onnx
    from onnx import TensorProto, helper

    with tempfile.TemporaryDirectory() as scratch:
        write_onnx(NeuralScorer.load("plm", folder, "fp32").network, Path(scratch), int8=False)
        model = onnx.load(Path(scratch, GRAPH))
    graph, content = model.graph, (folder / WEIGHTS).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    stored = json.loads(content[8:start])
    for tensor in graph.initializer:
        name, entry = tensor.name, stored.get(tensor.name.removeprefix("network."))
        if entry and entry["shape"] == list(tensor.dims):
            first, last = entry["data_offsets"]
            tensor.CopyFrom(
                TensorProto(name=f"{name}.half", dims=entry["shape"], data_type=TensorProto.FLOAT16)
            )
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": WEIGHTS, "offset": start + first, "length": last - first}.items():
                tensor.external_data.add(key=key, value=str(value))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    # The exporter notes where each node came from, with the paths of the machine that ran it.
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
