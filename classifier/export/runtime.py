"""Writing a classifier as ONNX, and running it under ONNX Runtime."""

import logging
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from classifier.export.graphs import graph_of, load_reader, reader_of
from classifier.linear.baseline import LinearScorer
from kohate_core.batching import in_batches
from kohate_core.errors import KohateError

GRAPH = "model.onnx"
TRACED_TEXTS = ["오늘 날씨가 정말 좋네요 산책 가야지", "ㅋㅋ 뭐라는 거야 OK", "배송이 너무 느려요"]


def _require(*packages: str) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        raise KohateError(
            f"ONNX needs {', '.join(missing)}. Install kohate's `onnx` extra: pip install '.[onnx]'"
        )


def write_onnx(model: Any, folder: Path, int8: bool) -> None:
    """`model` is a linear scorer or a network in fp32. What its collation needs is saved beside the graph."""
    _require("onnx", "onnxruntime", "onnxscript")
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


class OnnxScorer:
    def __init__(self, kind: str, folder: Path) -> None:
        _require("onnxruntime")
        import onnxruntime

        self.reader = load_reader(kind, folder)
        self.window = self.reader.window
        try:
            self.session = onnxruntime.InferenceSession(folder / GRAPH, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ValueError(error) from None

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        def run(batch: list[str]) -> np.ndarray:
            inputs = self.reader.collate(batch)
            return self.session.run(
                None, {each.name: inputs[each.name].numpy() for each in self.session.get_inputs()}
            )[0]

        return in_batches(run, texts, self.reader.batch_characters)
