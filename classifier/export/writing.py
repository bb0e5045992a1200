"""Writing a classifier as ONNX."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from classifier.export.graphs import graph_of, reader_of
from classifier.export.runtime import GRAPH
from classifier.linear.baseline import LinearScorer
from kohate_core.errors import KohateError

TRACED_TEXTS = ["오늘 날씨가 정말 좋네요 산책 가야지", "ㅋㅋ 뭐라는 거야 OK", "배송이 너무 느려요"]


def write_onnx(model: Any, folder: Path, int8: bool) -> None:
    """`model` is a linear scorer or a network in fp32. What its collation needs is saved beside the graph."""
    if not find_spec("onnxscript"):
        raise KohateError("Exporting needs onnxscript. Install kohate's `onnx` extra: pip install '.[onnx]'")
    if isinstance(model, LinearScorer):
        model.save(folder)
    else:
        model.save_description(folder)
    example = reader_of(model).collate(TRACED_TEXTS)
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
            program.save(folder / GRAPH)
            if int8:
                _quantise(folder / GRAPH)
    finally:
        logging.disable(logging.NOTSET)


def _quantise(path: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    graph = onnx.load(path)
    # The exporter's shape notes contradict the quantiser's own inference.
    del graph.graph.value_info[:]
    path.with_name(f"{path.name}.data").unlink(missing_ok=True)
    quantize_dynamic(graph, path, op_types_to_quantize=["MatMul", "Gather"], per_channel=True)
