"""Make an encoder quick at prediction, in the narrowest numbers that keep its results."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from kohate_core.encoders.bert import BertEncoder
from kohate_core.encoders.encoder import Encoder
from kohate_core.encoders.int8 import Int8Linear
from kohate_core.encoders.loading import token_limit
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.runtime.gpu_faults import explaining_gpu_faults
from kohate_core.runtime.hardware import Precision, autocast, device, has_int8, uses_bf16
from kohate_core.storage.bundle import bundled

# Narrower models spend their time outside the matrix products, so rounding would only cost them accuracy.
NARROWEST_TO_ROUND = 256
SAMPLE_ROWS = 24
# Of a comment's mean state, in units of its spread over comments. XLM-R stays within it.
LARGEST_INT8_ERROR = 0.2


@explaining_gpu_faults()
@torch.no_grad()
def for_inference(
    model: nn.Module, encoder: Encoder, tokenizer: TextTokenizer, precision: Precision
) -> Literal["bf16", "fp32"]:
    """Move `model`, which holds `encoder`, to the device and cast it once. Returns what to run it in."""
    model.to(device()).eval().requires_grad_(False)
    if precision == "auto" and encoder.width < NARROWEST_TO_ROUND:
        return "fp32"
    floats: Literal["bf16", "fp32"] = "bf16" if uses_bf16(precision) else "fp32"
    for module in model.modules() if floats == "bf16" else ():
        if isinstance(module, nn.Linear):
            # New parameters, so that an embedding tied to this weight keeps its precision.
            for name, weight in list(module.named_parameters()):
                setattr(module, name, nn.Parameter(weight.bfloat16(), requires_grad=False))
    if precision == "auto" and has_int8() and isinstance(encoder, BertEncoder):
        _try_int8(encoder, _sample_reader(encoder, tokenizer, floats))
    return floats


def _sample_reader(encoder: Encoder, tokenizer: TextTokenizer, floats: Precision) -> Callable[[], Tensor]:
    """The sample is fixed, so the rounded model is the same at every load."""
    texts = bundled("sample/unlabeled.txt").read_text(encoding="utf-8").splitlines()[:SAMPLE_ROWS]
    ids = tokenizer.encode(texts).split_long(token_limit(encoder.config))
    inputs = tokenizer.frame(ids.padded(np.arange(len(ids)), tokenizer.pad), ids.lengths)

    def read() -> Tensor:
        with autocast(floats):
            stream = encoder.run_to(inputs, encoder.depth)
        return stream._replace(states=stream.states.float()).mean()

    return read


def _try_int8(encoder: Encoder, read_sample: Callable[[], Tensor]) -> None:
    """Keep 8-bit layers only if they read the sample much as the model does."""
    layers: Any = encoder.layers
    typical: dict[nn.Module, Tensor] = {}
    hooks = [
        module.register_forward_pre_hook(lambda linear, inputs: typical.update({linear: inputs[0]}))
        for module in layers.modules()
        if isinstance(module, nn.Linear)
    ]
    expected = read_sample()
    for hook in hooks:
        hook.remove()
    originals = []
    for layer in layers:
        attention = layer.attention.self
        attention.joined = Int8Linear(
            [attention.query, attention.key, attention.value], typical[attention.query]
        )
        for block in (layer.attention.output, layer.intermediate, layer.output):
            originals.append((block, block.dense))
            block.dense = Int8Linear([block.dense], typical[block.dense])
    if ((read_sample() - expected) / expected.std(0)).square().mean().sqrt() <= LARGEST_INT8_ERROR:
        for layer in layers:
            del layer.attention.self.query, layer.attention.self.key, layer.attention.self.value
        return
    for layer in layers:
        del layer.attention.self.joined
    for block, dense in originals:
        block.dense = dense
