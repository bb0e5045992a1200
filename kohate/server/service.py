"""The one path from a request's texts to its scores. Each API is a thin layer over it."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from fastapi import HTTPException, Request

from classifier.decisions.abuse import abuse_score
from classifier.model import Classifier
from classifier.prediction import Prediction
from kohate.server.guards import within_limits
from kohate.server.messages import ModelInfo
from kohate.server.metrics import Metrics
from kohate.server.pool import Pool
from kohate.server.reloading import LoadedModel, ModelFolder, RulesFile

# What nginx logs for a client that left. Only the metrics see it.
CLIENT_LEFT = 499


class Scored(NamedTuple):
    prediction: Prediction
    abuse: float
    categories: dict[str, float]
    """kohate's categories, if the model has them, and its abusive labels. A label wins a shared name."""


class Service:
    def __init__(self, model: str | Path | Classifier, rules: str | Path | None, workers: int) -> None:
        self.metrics = Metrics()
        self.pool = Pool(workers, self.metrics)
        self._scratch = tempfile.TemporaryDirectory(prefix="kohate-serve-", ignore_cleanup_errors=True)
        scratch = Path(self._scratch.name)
        self.rules = None if rules is None else RulesFile(rules, self.pool)
        self.model = (
            LoadedModel(model, self.pool, scratch)
            if isinstance(model, Classifier)
            else ModelFolder(model, self.pool, scratch)
        )
        self._watches: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        for watched in filter(None, (self.rules, self.model)):
            await watched.load()
            self._watches.append(asyncio.create_task(watched.watch()))

    async def close(self) -> None:
        for task in self._watches:
            task.cancel()
        await asyncio.gather(*self._watches, return_exceptions=True)
        await self.pool.close()
        self._scratch.cleanup()

    async def score(
        self, texts: list[str], request: Request, explain: bool
    ) -> tuple[ModelInfo, list[Scored]]:
        """The model that answered, and its scores. The work is dropped if the client of `request` leaves."""
        answers = self.pool.submit(within_limits(texts), explain)
        # The body has been read, so the only message that can still come is that the client has left.
        leaving: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([answers, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            answers.cancel()
        if answers.cancelled():
            raise HTTPException(CLIENT_LEFT, "The client left.")
        model, predictions = answers.result()
        probabilities = np.array([list(prediction.scores.values()) for prediction in predictions])
        abuse = abuse_score(probabilities.reshape(-1, len(model.space.names)), model.space)
        scored = []
        for prediction, score in zip(predictions, abuse.tolist(), strict=True):
            self.metrics.comments.labels(prediction.action).inc()
            labels = {name.lower(): p for name, p in prediction.scores.items() if name != model.space.clean}
            scored.append(Scored(prediction, score, (prediction.categories or {}) | labels))
        return model, scored
