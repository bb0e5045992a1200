"""Where models run, and in which precision."""

import os
from contextlib import AbstractContextManager
from typing import Any, Literal

import torch

Precision = Literal["auto", "bf16", "fp32"]
# Narrower models spend their time outside the matrix products, so bf16 would only cost them accuracy.
NARROWEST_FOR_BF16 = 256


def device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    return torch.device("cpu")


def uses_bf16(precision: Precision) -> bool:
    """`auto` takes bf16 only where it is native: emulated, it is several times slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def autocast(precision: Precision) -> AbstractContextManager[Any]:
    return torch.autocast(device().type, torch.bfloat16, enabled=uses_bf16(precision))


def to_device(value: Any, target: torch.device) -> Any:
    """Move the tensors of a batch, through dicts and named tuples."""
    if isinstance(value, torch.Tensor):
        return value.to(target, non_blocking=True)
    if isinstance(value, dict):
        return {key: to_device(item, target) for key, item in value.items()}
    if hasattr(value, "_make"):
        return value._make(to_device(item, target) for item in value)
    return value


def for_inference(model: torch.nn.Module, precision: Precision, width: int) -> Precision:
    """Move a model to the device and cast its products' weights once. Returns the precision to run in."""
    model.to(device()).eval().requires_grad_(False)
    if not uses_bf16(precision) or (precision == "auto" and width < NARROWEST_FOR_BF16):
        return "fp32"
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            # New parameters, so that an embedding tied to this weight keeps its precision.
            for name, weight in list(module.named_parameters()):
                setattr(module, name, torch.nn.Parameter(weight.bfloat16(), requires_grad=False))
    return "bf16"
