"""A pretend GPU: real CPU tensors whose storage is marked, checked by CUDA's rules of placement.

Use `with pretend("cuda", bf16=False): kohate.run(...)`, or `"mps"`. It tests placement, not kernels or NCCL.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from accelerate.state import AcceleratorState
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "set_"}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "marked", False)


def mark(values):
    for value in tree_leaves(values):
        if isinstance(value, torch.Tensor):
            value.untyped_storage().marked = True
    return values


class Pretend(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device, self.calls = torch.device(kind, 0), 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        there = [on_gpu(t) for t in tensors]
        if name == "__get__" and there[0]:
            attribute = getattr(func.__self__, "__name__", "")
            faked = {"device": self.device, "is_cuda": self.device.type == "cuda", "is_cpu": False}
            return faked[attribute] if attribute in faked else mark(func(*args))
        if name in ("_parse_to", "device"):
            return func(*args, **kwargs)
        self.calls += any(there)
        if name in ("to", "cpu"):
            copy = kwargs.pop("copy", False)
            target, dtype = (CPU, None) if name == "cpu" else torch._C._nn._parse_to(*args[1:], **kwargs)[:2]
            goes = there[-1] if target is None or len(tensors) > 1 else target.type == self.device.type
            moved = args[0].to(dtype or args[0].dtype, copy=copy or goes != there[0])
            return mark(moved) if goes else moved
        if name in ("numpy", "__array__") and there[0]:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type == self.device.type:
            return mark(func(*args, **kwargs | {"device": CPU}))
        indexed = name in ("__getitem__", "__setitem__") and there[0]
        stray = [t for t, placed in zip(tensors, there, strict=True) if not placed and t.ndim]
        if any(there) and stray and name not in MAY_MIX and not indexed:
            raise RuntimeError(f"{name}: found two devices, {self.device} and cpu")
        if name == "layer_norm" and any(there) and torch.is_autocast_enabled("cpu"):
            args = (args[0].float(), *args[1:])  # CUDA's autocast does this, and the CPU's does not.
        result = func(*args, **kwargs)
        return mark(result) if any(there) and name not in MAY_MIX else result


@contextmanager
def pretend(kind="cuda", bf16=True):
    real = torch.autocast.__init__, torch.is_autocast_enabled, torch.get_autocast_dtype
    changes = {
        "accelerate.state.get_torch_accelerator_backend": lambda *_, **__: (kind, None),
        "torch.accelerator.current_accelerator": lambda *_, **__: None,
        "torch.autocast.__init__": lambda self, device_type, *a, **k: real[0](self, "cpu", *a, **k),
        "torch.is_autocast_enabled": lambda *_: real[1]("cpu"),
        "torch.get_autocast_dtype": lambda *_: real[2]("cpu"),
    }
    if kind == "cuda":
        changes |= {
            "torch.cuda.is_available": lambda: True,
            "torch.cuda.is_bf16_supported": lambda including_emulation=True: bf16,
            "accelerate.state.check_cuda_p2p_ib_support": lambda: True,
        }
    with ExitStack() as stack:
        # accelerate chooses its device once in a process, and other tests share this one.
        AcceleratorState._reset_state(reset_partial_state=True)
        stack.callback(AcceleratorState._reset_state, reset_partial_state=True)
        for target, value in changes.items():
            stack.enter_context(patch(target, value))
        yield stack.enter_context(Pretend(kind))
