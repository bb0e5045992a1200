"""Where models run, and in which precision."""

import ctypes
import os
import platform
from contextlib import AbstractContextManager
from typing import Any

import torch

from kohate_core.settings import Precision

GPU_BATCH_FACTOR = 16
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


def number_type(precision: Precision) -> torch.dtype:
    """`auto` takes bf16 only where it is native: emulated, it is several times slower than fp32."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bf16" else torch.float32
    if torch.cuda.is_available():
        # Older cards, such as the T4, have fp16 instead.
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # oneDNN does the products, and the environment may keep it from what the processor has.
    is_capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith(("AVX2", "SSE"))
    return (
        torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") and not is_capped else torch.float32
    )


def autocast(precision: Precision) -> AbstractContextManager[Any]:
    dtype = number_type(precision)
    return torch.autocast(device().type, None if dtype == torch.float32 else dtype, dtype != torch.float32)


def sized_for_device(batch: int) -> int:
    """`batch` is the prediction batch that suits one core's cache. It would leave a GPU idle."""
    cores = min(GPU_BATCH_FACTOR, torch.get_num_threads())
    return batch * (GPU_BATCH_FACTOR if torch.cuda.is_available() else cores)


def release_free_memory() -> None:
    """Tensors of ever new sizes leave holes in the heap, which glibc keeps unless asked to hand them back."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def to_device(value: Any, target: torch.device) -> Any:
    """Move the tensors of a batch, through dicts and named tuples."""
    if isinstance(value, torch.Tensor):
        return value.to(target, non_blocking=True)
    if isinstance(value, dict):
        return {key: to_device(item, target) for key, item in value.items()}
    if hasattr(value, "_make"):
        return value._make(to_device(item, target) for item in value)
    return value
