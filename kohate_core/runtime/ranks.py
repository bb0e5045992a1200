"""The ranks that `accelerate launch` started. A single process imports no torch here."""

import atexit
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

from kohate_core.errors import KohateError

T = TypeVar("T")

# Ranks wait while the first one trains vectors or writes a report.
COLLECTIVE_TIMEOUT = timedelta(hours=6)
SETTLING_SECONDS = 1.0


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def new_accelerator(**options: Any) -> Any:
    import torch
    from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs

    on_cpu = not torch.cuda.is_available()
    deepspeed = os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true"
    # Without gloo by name, accelerate counts a single process under DeepSpeed on CPU.
    backend = "gloo" if on_cpu and deepspeed else None

    @dataclass
    class DdpOptions(DistributedDataParallelKwargs):
        """accelerate knows this option only by its deprecated name."""

        forward_sync_buffers: bool | None = None

    accelerator = Accelerator(
        # Left to itself, accelerate would take Apple's `mps`, while `hardware.device` says CPU.
        cpu=on_cpu and not deepspeed,
        kwargs_handlers=[InitProcessGroupKwargs(backend=backend, timeout=COLLECTIVE_TIMEOUT)],
        **options,
    )
    # Buffers are frozen tables, the same on every rank.
    accelerator.ddp_handler = DdpOptions(forward_sync_buffers=False)
    if deepspeed:
        from transformers.integrations.deepspeed import unset_hf_deepspeed_config

        # `fit` partitions its own copy, so models must load whole even under ZeRO-3.
        unset_hf_deepspeed_config()
    return accelerator


@cache
def join() -> None:
    """Connect this process to its peers, once."""
    if world_size() > 1:
        new_accelerator()
        # gloo's threads need the GIL to release the last collective's tensors. If they ask for it after the
        # interpreter has begun to shut down, a finished rank aborts. A barrier would only be one more such.
        atexit.register(time.sleep, SETTLING_SECONDS)


def gather[T](value: T) -> list[T]:
    """Every rank's value, in rank order. It is also a barrier."""
    if world_size() == 1:
        return [value]
    import torch.distributed

    join()
    values = [value] * world_size()
    torch.distributed.all_gather_object(values, value)
    return values


def on_first_rank[T](work: Callable[[], T]) -> T:
    """Do `work` once. Every rank gets its result, or its error."""
    if world_size() == 1:
        return work()
    join()
    outcome: Any = None
    if rank() == 0:
        try:
            outcome = work()
        except (KohateError, OSError) as error:
            outcome = error
    outcome = gather(outcome)[0]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def map_across_ranks[T](function: Callable[[Any], T], items: list[Any]) -> list[T]:
    """`function` of each item, in order, with each item computed by exactly one rank."""
    shares = gather([function(item) for item in items[rank() :: world_size()]])
    return [shares[index % len(shares)][index // len(shares)] for index in range(len(items))]
