"""What turns text into a saved PLM's inputs. It needs no torch, so an ONNX model starts at once."""

import json
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from classifier.linear.hashed import ngram_inputs
from kohate_core.encoders.token_ids import TokenIds, token_limit

WINDOW = 300
BATCH_CHARACTERS = 1024


class PlmReader:
    batch_characters = BATCH_CHARACTERS

    def __init__(self, folder: Path) -> None:
        self.tokenizer = TokenIds.saved_in(folder / "encoder")
        self.limit = token_limit(SimpleNamespace(**json.loads((folder / "encoder/config.json").read_bytes())))
        self.buckets = json.loads((folder / "plm.json").read_bytes()).get("ngram_buckets")
        self.window = min(WINDOW, self.limit)

    def collate(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        inputs = self.tokenizer.inputs(texts, self.limit) | (
            ngram_inputs(texts, self.buckets) if self.buckets else {}
        )
        return {name: array.astype(np.int64, copy=False) for name, array in inputs.items()}
