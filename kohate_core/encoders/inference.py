"""Make an encoder quick at prediction, in the narrowest numbers that keep its results."""

import torch
from torch import Tensor, nn

from kohate_core.encoders.bert import BertEncoder
from kohate_core.encoders.encoder import Encoder
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.layered import as_tensors
from kohate_core.runtime.gpu_faults import explaining_gpu_faults
from kohate_core.runtime.hardware import Precision, device, number_type
from kohate_core.storage.bundle import bundled

# Narrower models spend their time outside the matrix products, so rounding would only cost them accuracy.
NARROWEST_TO_ROUND = 256
SAMPLE_ROWS, SAMPLE_TOKENS = 20, 24
# How far int8 may move a comment's mean hidden state, as a share of that state's standard deviation over
# comments. XLM-R and RoBERTa stay within it.
LARGEST_INT8_ERROR = 0.25


@explaining_gpu_faults()
@torch.no_grad()
def for_inference(
    model: nn.Module, encoder: Encoder, tokenizer: TextTokenizer, precision: Precision
) -> Precision:
    """Move `model`, which holds `encoder`, to the device and cast it once. Returns what to run it in."""
    model.to(device()).eval().requires_grad_(False)
    if precision == "auto" and encoder.width < NARROWEST_TO_ROUND:
        return "fp32"
    if precision == "auto" and device().type == "cpu" and _takes_int8(encoder, tokenizer):
        return "fp32"
    for module in model.modules():
        if isinstance(module, nn.Linear):
            # New parameters, so that an embedding tied to this weight keeps its precision.
            for name, weight in list(module.named_parameters()):
                setattr(module, name, nn.Parameter(weight.to(number_type(precision)), requires_grad=False))
    return precision


def _takes_int8(encoder: Encoder, tokenizer: TextTokenizer) -> bool:
    """Give the encoder 8-bit layers, and keep them only if they read a sample much as its own do."""
    if not isinstance(encoder, BertEncoder) or encoder.config.hidden_act != "gelu":
        return False
    from kohate_core.encoders.int8 import Int8Layers

    # The sample is fixed, so the rounded model is the same at every load.
    texts = bundled("sample/unlabeled.txt").read_text(encoding="utf-8").splitlines()[:SAMPLE_ROWS]
    inputs = as_tensors(tokenizer.inputs(texts, SAMPLE_TOKENS))
    typical: dict[nn.Module, Tensor] = {}
    hooks = [
        module.register_forward_pre_hook(lambda linear, given: typical.update({linear: given[0]}))
        for module in encoder.layers.modules()
        if isinstance(module, nn.Linear)
    ]
    expected = encoder.run_to(inputs, encoder.depth).mean()
    for hook in hooks:
        hook.remove()
    encoder.int8 = Int8Layers(list(encoder.layers), encoder.config.num_attention_heads, typical)
    errors = (encoder.run_to(inputs, encoder.depth).mean() - expected) / expected.std(0)
    if not errors.square().mean().sqrt() <= LARGEST_INT8_ERROR:
        encoder.int8 = None
        return False
    del encoder.layers[:]
    return True
