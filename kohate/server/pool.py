"""The queues of requests, and the worker processes that score them.

Requests wait in one of three queues, by length. A worker scores one batch from each queue at a time, each on
a thread of its own, so a short comment never waits behind a long post. A lone request is scored at once.
"""

import asyncio
import os
import pickle
import sys
from bisect import bisect_left
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from fastapi import HTTPException

from classifier.prediction import Prediction
from classifier.rules import Rules
from kohate.server.messages import HEADER, Abandoned, Batch, Failure, ModelInfo, framed
from kohate.server.metrics import Metrics
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log

# The most characters of a request in the first queue, and in the second.
QUEUE_CHARACTERS = (40, 400)
BATCH_CHARACTERS = 2_000
MOST_WAITING, MOST_WAITING_CHARACTERS = 1_000, 10_000_000
RESTART_SECONDS = 1


class Answers(NamedTuple):
    model: ModelInfo
    predictions: list[Prediction]


@dataclass(eq=False)
class _Job:
    texts: list[str]
    explain: bool
    characters: int
    answers: asyncio.Future[Answers] = field(default_factory=asyncio.Future)
    retries: int = 0

    def fail(self) -> None:
        if not self.answers.done():
            self.answers.set_exception(HTTPException(500, "The model failed. The server's log says where."))


class _Worker:
    model: ModelInfo

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self.process, self.inbox, self._outbox = process, process.stdin, process.stdout
        self.batches: dict[int, list[_Job]] = {}
        """The jobs that it is scoring, by queue."""

    @classmethod
    async def spawn(cls, source: Path, threads: int) -> Self:
        environment = {
            "OMP_NUM_THREADS": str(threads),
            **os.environ,
            "PYTHONPATH": os.pathsep.join(sys.path),
            # A worker that is killed cannot remove its temporary files, so they go among the server's.
            "TMPDIR": str(source.parent),
        }
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "kohate.server.worker", source),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=environment,
            # Ctrl-C then reaches only the server, which answers the open requests first.
            start_new_session=True,
        )
        return cls(process)

    async def receive(self) -> Any:
        """Its next message, or None once it has ended."""
        try:
            header = await self._outbox.readexactly(HEADER.size)
            return pickle.loads(await self._outbox.readexactly(*HEADER.unpack(header)))
        except asyncio.IncompleteReadError:
            return None

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.communicate()


class Pool:
    """`size` workers with one model and one set of rules. Call `load` before anything else."""

    model: ModelInfo

    def __init__(self, size: int, metrics: Metrics) -> None:
        self.workers: list[_Worker] = []
        self._size, self._metrics = size, metrics
        self._queues: list[list[_Job]] = [[] for _ in range(len(QUEUE_CHARACTERS) + 1)]
        self._rules = framed(None)
        self._starting = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    async def load(self, source: Path) -> None:
        """Start workers beside the old ones, and let them take over once all have tried their model.

        `source` must stay as it is while it is in service, since a worker that dies is started from it again.
        """
        async with self._starting:
            new = await self._start(source, self._size)
            for old in self.workers:
                old.inbox.close()
            self.workers, self.model, self._source = [], new[0].model, source
            self._add(new)

    def set_rules(self, rules: Rules) -> None:
        self._rules = framed(rules)
        for worker in self.workers:
            worker.inbox.write(self._rules)

    def submit(self, texts: list[str], explain: bool) -> asyncio.Future[Answers]:
        """Cancel the future to drop the request."""
        job = _Job(texts, explain, sum(map(len, texts)) + len(texts))
        queue = self._queues[bisect_left(QUEUE_CHARACTERS, job.characters)]
        queue[:] = [other for other in queue if not other.answers.cancelled()]
        if len(queue) >= MOST_WAITING or sum(other.characters for other in queue) >= MOST_WAITING_CHARACTERS:
            raise HTTPException(
                503, "Too many requests are waiting. Try again shortly.", {"Retry-After": "1"}
            )
        job.answers.add_done_callback(self._stop_abandoned_batches)
        queue.append(job)
        self._dispatch()
        return job.answers

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _start(self, source: Path, count: int) -> list[_Worker]:
        threads = max(1, (os.process_cpu_count() or 1) // self._size)
        workers: list[_Worker] = []
        try:
            for _ in range(count):
                workers.append(await _Worker.spawn(source, threads))
            for worker in workers:
                match await worker.receive():
                    case ModelInfo() as model:
                        worker.model = model
                    case Failure(cause):
                        raise KohateError(cause)
                    case _:
                        status = await worker.process.wait()
                        raise KohateError(f"A worker ended with status {status} while it loaded {source}.")
        except BaseException:
            for worker in workers:
                await worker.kill()
            raise
        return workers

    def _add(self, workers: list[_Worker]) -> None:
        for worker in workers:
            worker.inbox.write(self._rules)
            self.workers.append(worker)
            self._in_background(self._collect(worker))
        self._dispatch()

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _dispatch(self) -> None:
        """Send a batch from each queue to each worker that has none from it, the least busy first."""
        for number, queue in enumerate(self._queues):
            for worker in sorted(self.workers, key=lambda worker: len(worker.batches)):
                if number not in worker.batches and (jobs := _take_batch(queue)):
                    texts = [text for job in jobs for text in job.texts]
                    worker.batches[number] = jobs
                    worker.inbox.write(framed(Batch(number, texts, jobs[0].explain)))
                    self._metrics.batches.observe(len(texts))

    def _stop_abandoned_batches(self, answers: asyncio.Future[Answers]) -> None:
        if not answers.cancelled():
            return
        for worker in self.workers:
            for number, jobs in worker.batches.items():
                if all(job.answers.cancelled() for job in jobs):
                    worker.inbox.write(framed(Abandoned(number)))

    async def _collect(self, worker: _Worker) -> None:
        """Hand out a worker's answers for as long as it lives."""
        try:
            while message := await worker.receive():
                number, result = message
                _deliver(worker.batches.pop(number), result, worker.model)
                self._dispatch()
        except asyncio.CancelledError:
            await worker.kill()
            raise
        for number, jobs in worker.batches.items():
            for job in reversed(jobs):
                # All workers may be killed at once, but a request that outlasts more is what kills them.
                if job.retries == self._size:
                    job.fail()
                else:
                    job.retries += 1
                    self._queues[number].insert(0, job)
        if worker in self.workers:
            log.warning(f"Worker {worker.process.pid} died. Starting another.")
            self.workers.remove(worker)
            self._in_background(self._refill())
        self._dispatch()
        await worker.process.wait()

    async def _refill(self) -> None:
        while len(self.workers) < self._size:
            try:
                async with self._starting:
                    self._add(await self._start(self._source, self._size - len(self.workers)))
            except (KohateError, OSError) as error:
                log.error(f"A worker did not start, and is tried again. {error}")
                await asyncio.sleep(RESTART_SECONDS)


def _take_batch(queue: list[_Job]) -> list[_Job]:
    """Remove and return the first jobs of `queue` that can be scored together. Abandoned ones are dropped."""
    jobs: list[_Job] = []
    characters = 0
    while queue:
        job = queue[0]
        if not job.answers.cancelled():
            characters += job.characters
            if jobs and (characters > BATCH_CHARACTERS or job.explain != jobs[0].explain):
                break
            jobs.append(job)
        del queue[0]
    return jobs


def _deliver(jobs: list[_Job], result: list[Prediction] | Failure, model: ModelInfo) -> None:
    if isinstance(result, Failure):
        log.error(result.cause)
        for job in jobs:
            job.fail()
        return
    start = 0
    for job in jobs:
        if not job.answers.cancelled():
            job.answers.set_result(Answers(model, result[start : start + len(job.texts)]))
        start += len(job.texts)
