"""Where models run, and in which precision."""

import os
from contextlib import AbstractContextManager
from typing import Any, Literal

import torch

Precision = Literal["auto", "bf16", "fp32"]
# oneDNN keeps a kernel and its buffers for each shape that it has seen, 1,024 of them if left alone.
# Nearly every batch has a new shape, so that would take gigabytes and save nothing.
KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "64"}


def device() -> torch.device:
    """An NVIDIA GPU if there is one, or else the CPU. Other accelerators, such as Apple's, are not used."""
    if torch.cuda.is_available():
        # cuDNN's attention builds a plan for each shape, and nearly every batch has a new one.
        torch.backends.cuda.enable_cudnn_sdp(False)
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    for name, capacity in KERNEL_CACHES.items():
        os.environ.setdefault(name, capacity)
    return torch.device("cpu")


def uses_bf16(precision: Precision) -> bool:
    """`auto` takes bf16 only where it is native: emulated, it is several times slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() and _onednn_has_avx512()


def has_int8() -> bool:
    """Without VNNI the sums of 8-bit products saturate."""
    return not torch.cuda.is_available() and torch.cpu._is_vnni_supported() and _onednn_has_avx512()


def _onednn_has_avx512() -> bool:
    """It may lack what the processor has, when it is left out of the build or capped."""
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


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
