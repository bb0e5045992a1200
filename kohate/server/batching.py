"""Requests that arrive while the model is busy are scored together. A lone request waits for nobody."""

import asyncio
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from fastapi import HTTPException

from classifier.prediction import Prediction
from kohate_core.runtime.progress import log

BATCH_CHARACTERS = 20_000
MOST_WAITING = 1_000


class _Job(NamedTuple):
    texts: list[str]
    answers: asyncio.Future[list[Prediction]]


class Batcher:
    """Runs `predict` on one thread, since models are not safe to share between threads."""

    def __init__(self, predict: Callable[[list[str]], list[Prediction]]) -> None:
        self._predict = predict
        self._waiting: deque[_Job] = deque()
        self._has_work = asyncio.Event()

    async def answer(self, texts: list[str]) -> list[Prediction]:
        if len(self._waiting) >= MOST_WAITING:
            raise HTTPException(
                503, "Too many requests are waiting. Try again shortly.", {"Retry-After": "1"}
            )
        job = _Job(texts, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._has_work.set()
        return await job.answers

    async def run(self) -> None:
        with ThreadPoolExecutor(1, "model") as thread:
            while await self._has_work.wait():
                self._has_work.clear()
                while self._waiting:
                    await self._serve(self._next_batch(), thread)

    def _next_batch(self) -> list[_Job]:
        jobs: list[_Job] = []
        characters = 0
        while self._waiting:
            characters += sum(len(text) + 1 for text in self._waiting[0].texts)
            if jobs and characters > BATCH_CHARACTERS:
                break
            jobs.append(self._waiting.popleft())
        return jobs

    async def _serve(self, jobs: list[_Job], thread: ThreadPoolExecutor) -> None:
        texts = [text for job in jobs for text in job.texts]
        try:
            answers = await asyncio.get_running_loop().run_in_executor(thread, self._predict, texts)
        except Exception as error:
            # The error's message is left out, because it may quote a comment.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error(f"The model failed with {type(error).__name__}:\n{frames}")
            answers = None
        start = 0
        for job in jobs:
            if answers is None and not job.answers.cancelled():
                job.answers.set_exception(
                    HTTPException(500, "The model failed. The server's log says where.")
                )
            elif answers is not None and not job.answers.cancelled():
                job.answers.set_result(answers[start : start + len(job.texts)])
            start += len(job.texts)
