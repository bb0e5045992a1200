"""Two faults of a GPU that torch reports as bare RuntimeErrors, in words that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager

from kohate_core.errors import KohateError

_USE_THE_CPU = 'set CUDA_VISIBLE_DEVICES="" to use the CPU'
_OUT_OF_MEMORY = ("CUDA out of memory", "CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
_NO_KERNELS = ("no kernel image is available", "CUBLAS_STATUS_ARCH_MISMATCH")


def gpu_fault(error: BaseException, remedy: str = "") -> KohateError | None:
    """The error to raise in place of `error`, or None if the GPU is not its cause.

    `remedy` is a sentence that names the setting which makes the work at hand take less memory.
    """
    if not isinstance(error, RuntimeError):
        return None
    if type(error).__name__ == "OutOfMemoryError" or any(sign in str(error) for sign in _OUT_OF_MEMORY):
        return KohateError(
            f"The GPU is out of memory. {remedy + ' Or stop' if remedy else 'Stop'} other programs that "
            f"use it (`nvidia-smi` lists them), or {_USE_THE_CPU}."
        )
    if any(sign in str(error) for sign in _NO_KERNELS):
        return KohateError(
            "This build of torch has no kernels for your GPU. Install one that supports the card (see "
            f"pytorch.org/get-started), or {_USE_THE_CPU}."
        )
    return None


@contextmanager
def explaining_gpu_faults(remedy: str = "") -> Iterator[None]:
    """Raise the `gpu_fault` of an error in the block, if it has one. It also works as a decorator."""
    try:
        yield
    except RuntimeError as error:
        if fault := gpu_fault(error, remedy):
            raise fault from error
        raise
