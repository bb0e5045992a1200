"""Rounding an exported graph to 8 bits, with the quantiser that encoders are given when they load."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper

from classifier.runtime import Reader
from kohate_core.encoders.inference import NARROWEST_TO_ROUND
from kohate_core.encoders.int8 import LEVELS, Graph
from kohate_core.storage.bundle import bundled

SAMPLE_ROWS = 40


def quantise(path: Path, reader: Reader) -> None:
    """Round the weights of each matrix product, and each table that is looked up."""
    model, graph = onnx.load(path), Graph(portable=True)
    weights = {tensor.name: tensor for tensor in model.graph.initializer if len(tensor.dims) == 2}
    wide = {name for name, tensor in weights.items() if min(tensor.dims) >= NARROWEST_TO_ROUND}
    products = [node for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in wide]
    typical = _sample(path, sorted({node.input[0] for node in products}), reader)
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            states, weight = node.input[0], numpy_helper.to_array(weights[node.input[1]])
            if node.input[1] in wide:
                _product(graph, states, typical[states], weight)
            else:
                # A narrow product is no faster in integers, so its weights are only stored in them.
                graph.op("MatMul", states, graph.op("Transpose", _rows(graph, weight.T)))
        elif node.op_type == "Gather" and node.input[0] in weights and not any(a.i for a in node.attribute):
            _rows(graph, numpy_helper.to_array(weights[node.input[0]]), node.input[1])
        else:
            graph.nodes.append(node)
            continue
        graph.nodes[-1].output[0] = node.output[0]
    used = {name for node in graph.nodes for name in node.input}
    constants = [tensor for tensor in model.graph.initializer if tensor.name in used] + graph.constants
    rounded = helper.make_graph(graph.nodes, "int8", model.graph.input, model.graph.output, constants)
    operators = [*model.opset_import, helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(rounded, ir_version=model.ir_version, opset_imports=operators), path)
    path.with_name(f"{path.name}.data").unlink(missing_ok=True)


def _sample(path: Path, names: list[str], reader: Reader) -> dict[str, np.ndarray]:
    """`[tokens, width]` of each named value, on bundled comments. One at a time, they need no padding."""
    if not names:
        return {}
    model = onnx.load(path, load_external_data=False)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    # It is saved beside the graph, where it finds the weights of a model that has them in a second file.
    onnx.save(model, probe := path.with_name("probe.onnx"))
    session = onnxruntime.InferenceSession(probe, providers=["CPUExecutionProvider"])
    probe.unlink()
    texts = bundled("sample/unlabeled.txt").read_text(encoding="utf-8").splitlines()[:SAMPLE_ROWS]
    runs = [session.run(names, reader.collate([text])) for text in texts]
    return {
        name: np.concatenate([value.reshape(-1, value.shape[-1]) for value in values])
        for name, values in zip(names, zip(*runs, strict=True), strict=True)
    }


def _product(graph: Graph, states: str, typical: np.ndarray, weight: np.ndarray) -> None:
    tokens = graph.op("Flatten", states, axis=-1)
    ((product, correction),) = graph.products(tokens, torch.tensor(typical), torch.tensor(weight.T))
    shape = graph.op("Concat", graph.op("Shape", states, end=-1), np.array(weight.shape[1:]), axis=0)
    graph.op("Reshape", graph.op("Add", product, correction), shape)


def _rows(graph: Graph, table: np.ndarray, chosen: str | None = None) -> str:
    """The `chosen` rows of `table`, or all, restored from 8 bits with a scale for each row."""
    scales = (np.abs(table).max(1, keepdims=True) / LEVELS).astype(np.float16)
    levels = (table / np.where(scales > 0, scales, 1).astype(np.float32)).round().clip(-LEVELS, LEVELS)
    kind = helper.np_dtype_to_tensor_dtype(table.dtype)
    parts = [
        graph.op("Gather", part, chosen) if chosen else part for part in (levels.astype(np.int8), scales)
    ]
    return graph.op("Mul", *(graph.op("Cast", part, to=kind) for part in parts))
