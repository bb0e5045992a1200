"""How kohate sets up ONNX Runtime, for a whole model's graph and for an encoder's int8 layers alike."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def session_options(threads: int) -> Any:
    """`threads` share each operation of one call. 0 means one for each core."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Nearly every batch has a new shape, and other work needs the cores between two batches.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def side_by_side[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """`function` of each item, in order, with one item on each thread at a time.

    Comments are short, so threads that share one operation mostly wait for each other. With a batch each
    they do not, and ONNX Runtime lets go of Python's lock while it runs.
    """
    if min(threads, len(items)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
