"""Score a long file on every core. Normalising text holds Python's lock, so threads would not do."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from classifier.decisions.policy import Policy
from classifier.folder import model_files
from classifier.model import Classifier, Precision
from kohate_core.errors import KohateError

type Job[T] = Callable[[Classifier, list[str]], T]

# A worker takes about a second to start, so less work than this would be over before it helped.
LEAST_SECONDS = 3.0
# Each process holds a copy of the model. A large one spends its time in threads that use every core anyway.
MOST_PROCESSES = 8
LARGEST_MODEL_BYTES = 200_000_000
# A worker has its next chunk at hand while this process is busy with one of its own.
QUEUED_PER_WORKER = 3
# One thread each, and no imports from the user's current folder.
WORKER_ENVIRONMENT = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "PYTHONSAFEPATH"], "1"
)

_worker: dict[str, Any] = {}


def map_chunks[T](job: Job[T], model: Classifier, texts: Sequence[str], size: int) -> Generator[T]:
    """`job` of each `size` texts, in order. Only a few chunks are in memory at once. `job` must pickle."""
    starts = deque(range(0, len(texts), size))

    def next_chunk() -> list[str]:
        start = starts.popleft()
        return list(texts[start : start + size])

    is_warm = False
    while starts:
        began = time.monotonic()
        result = job(model, next_chunk())
        seconds_left = (time.monotonic() - began) * len(starts)
        yield result
        # The first chunk also pays for imports and caches, so it says little about the others.
        if is_warm and seconds_left > LEAST_SECONDS and (workers := _processes(model) - 1):
            break
        is_warm = True
    else:
        return

    # Unlike `multiprocessing`, loky does not run the caller's script again in each worker.
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    arguments = (job, type(model), model.folder, model.precision, model.policy, model.version, os.getpid())
    pool = ProcessPoolExecutor(workers, initializer=_start, initargs=arguments, env=WORKER_ENVIRONMENT)
    pending: deque[Future[T]] = deque()
    try:
        while starts or pending:
            has_room = starts and len(pending) < 4 * QUEUED_PER_WORKER * workers
            # Near the end the queue shrinks, so that all processes finish together.
            queue_length = min(QUEUED_PER_WORKER, len(starts)) * workers
            if has_room and sum(not each.done() for each in pending) < queue_length:
                pending.append(pool.submit(_run, next_chunk()))
            elif has_room and not pending[0].done():
                pending.append(Future())
                pending[-1].set_result(job(model, next_chunk()))
            else:
                yield pending.popleft().result()
    except BrokenProcessPool:
        raise KohateError(
            "A worker process died, perhaps for lack of memory. Set OMP_NUM_THREADS=1 to use one process."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _processes(model: Classifier) -> int:
    from joblib import cpu_count

    torch = sys.modules.get("torch")
    size = sum((model.folder / name).stat().st_size for name in model_files(model.folder))
    if size > LARGEST_MODEL_BYTES or (torch and torch.cuda.is_initialized()):
        return 1
    # Launchers and users limit a process's cores through this variable.
    return min(MOST_PROCESSES, cpu_count(), int(os.environ.get("OMP_NUM_THREADS") or 0) or MOST_PROCESSES)


def _start(
    job: Job[Any],
    kind: type[Classifier],
    folder: Path,
    precision: Precision,
    policy: Policy,
    version: str,
    parent: int,
) -> None:
    # Ctrl-C reaches every process, and the parent is the one to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    model = kind.load(folder, precision)
    model.policy = policy
    _worker.update(job=job, model=model, is_same=model.version == version)


def _exit_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _run(texts: list[str]) -> Any:
    if not _worker["is_same"]:
        raise KohateError(f"{_worker['model'].folder} has changed since it was loaded. Predict again.")
    return _worker["job"](_worker["model"], texts)
