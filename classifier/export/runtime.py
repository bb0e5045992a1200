"""Running a classifier's graph under ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kohate_core.batching import in_batches
from kohate_core.runtime.onnx_options import session_options

GRAPH = "model.onnx"


def _reader(kind: str, folder: Path) -> Any:
    if kind == "plm":
        from classifier.networks.plm.reader import PlmReader

        return PlmReader(folder)
    from classifier.export.graphs import load_reader

    return load_reader(kind, folder)


class OnnxScorer:
    def __init__(self, kind: str, folder: Path) -> None:
        import onnxruntime

        self.reader = _reader(kind, folder)
        self.window = self.reader.window
        # Launchers share the cores among their processes through this variable.
        options = session_options(int(os.environ.get("OMP_NUM_THREADS") or 0))
        try:
            self.session = onnxruntime.InferenceSession(
                folder / GRAPH, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
            )
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ValueError(error) from None
        self.names = [each.name for each in self.session.get_inputs()]

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        def run(batch: list[str]) -> np.ndarray:
            inputs = self.reader.collate(batch)
            return self.session.run(None, {name: np.asarray(inputs[name]) for name in self.names})[0]

        return in_batches(run, texts, self.reader.batch_characters)
