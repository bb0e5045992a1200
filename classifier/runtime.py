"""Running a classifier's graph under ONNX Runtime."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from classifier.linear.baseline import LinearReader
from classifier.networks.plm.reader import PlmReader
from classifier.networks.textcnn.reader import TextCnnReader
from kohate_core.batching import in_batches
from kohate_core.runtime.onnx_sessions import session_options, side_by_side

GRAPH = "model.onnx"
# A larger model's operations are long enough for threads to share, which also answers one comment sooner.
LARGEST_SMALL_MODEL_BYTES = 64 << 20
# A third of a small model's work is in Python, so more threads than this would only queue for its lock.
MOST_BATCHES_AT_ONCE = 4


class Reader(Protocol):
    """What turns normalised texts into a graph's inputs, with numpy alone."""

    window: int
    batch_characters: int

    def collate(self, texts: Sequence[str]) -> dict[str, np.ndarray]: ...


def load_reader(kind: str, folder: Path) -> Reader:
    readers: dict[str, Callable[[Path], Reader]]
    readers = {"plm": PlmReader, "textcnn": TextCnnReader, "linear": LinearReader}
    return readers[kind](folder)


class OnnxScorer:
    def __init__(self, kind: str, folder: Path) -> None:
        import onnxruntime

        self.reader = load_reader(kind, folder)
        self.window = self.reader.window
        # Launchers share the cores among their processes through this variable.
        threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        is_small = sum(file.stat().st_size for file in folder.iterdir()) <= LARGEST_SMALL_MODEL_BYTES
        self.batches_at_once = min(MOST_BATCHES_AT_ONCE, threads or os.cpu_count() or 1) if is_small else 1
        options = session_options(1 if is_small else threads)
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
            return self.session.run(None, {name: inputs[name] for name in self.names})[0]

        mapped = partial(side_by_side, threads=self.batches_at_once)
        return in_batches(run, texts, self.reader.batch_characters, mapped)
