"""The peer of kohate's int8 path: ONNX Runtime as its own guide sets it up for a BERT."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model


class Logits(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


def int8_session(auto_class: Any, name: str, scratch: Path) -> Callable[[Any], np.ndarray]:
    """Export, fuse with the transformer optimiser, and quantise. The result maps a batch to its logits."""
    model, names = (
        auto_class.from_pretrained(name, attn_implementation="eager"),
        ["input_ids", "attention_mask"],
    )
    example = torch.full((2, 9), 7), (torch.arange(9) < torch.tensor([[9], [5]])).long()
    plain, rounded = scratch / "plain.onnx", scratch / "int8.onnx"
    axes = {name: {0: "rows", 1: "positions"} for name in names}
    torch.onnx.export(
        Logits(model).eval(), example, plain, input_names=names, dynamic_axes=axes, dynamo=False
    )
    fused = optimize_model(str(plain), "bert", model.config.num_attention_heads, model.config.hidden_size)
    print("Fused:", {name: count for name, count in fused.get_fused_operator_statistics().items() if count})
    quantize_dynamic(fused.model, rounded, extra_options={"DefaultTensorType": TensorProto.FLOAT})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(rounded, options, ["CPUExecutionProvider"])
    kinds = {each.name: np.int32 if "int32" in each.type else np.int64 for each in session.get_inputs()}
    return lambda batch: session.run(None, {name: batch[name].astype(kind) for name, kind in kinds.items()})[
        0
    ]
