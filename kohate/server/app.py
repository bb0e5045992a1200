"""The server's routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

import kohate
from classifier.model import Classifier
from classifier.prediction import Prediction
from kohate.server.batching import Batcher
from kohate.server.guards import BODY_BYTES, RequireKey, error_response, within_limits
from kohate.server.metrics import CountRequests, Metrics
from kohate.server.rules_file import RulesFile
from kohate.server.schema import ErrorResponse, Health, ModerationRequest, ModerationResponse, Result

MODERATIONS = "/v1/moderations"


def create_app(model: Classifier, rules: str | Path | None = None, key: str = "") -> FastAPI:
    """An ASGI application for `model`. It watches the file `rules`, and demands `key` if there is one."""
    rules_file, metrics = RulesFile(rules), Metrics()
    # This refuses a model with no harmless label, and spares the first client a slow first pass.
    model.predict("안녕하세요", explain=True)

    def predict(texts: list[str]) -> list[Prediction]:
        metrics.batches.observe(len(texts))
        return model.predict(texts, explain=True, mask=True, rules=rules_file.rules)

    batcher = Batcher(predict)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(batcher.run()), asyncio.create_task(rules_file.watch())]
        yield
        for task in tasks:
            task.cancel()

    # FastAPI's own telemetry would record failed requests, and so comments.
    app = FastAPI(
        title="kohate",
        version=kohate.__version__,
        lifespan=lifespan,
        redoc_url=None,
        telemetry={"logs": False},
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=BODY_BYTES)
    if key:
        app.add_middleware(RequireKey, key=key)
    app.add_middleware(CountRequests, metrics=metrics, path=MODERATIONS)

    @app.post(
        MODERATIONS,
        responses={"4XX": {"model": ErrorResponse}},
        # `RequireKey` checks the key. This only gives the OpenAPI page a place to type it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [],
    )
    async def moderate(request: ModerationRequest) -> ModerationResponse:
        """Judge comments. There is one result for each, in order."""
        answers = await batcher.answer(within_limits(request.texts()))
        for answer in answers:
            metrics.comments.labels(answer.action).inc()
        results = [Result.of(answer, model.space) for answer in answers]
        return ModerationResponse(id=f"modr-{uuid4().hex}", model=f"kohate-{model.kind}", results=results)

    @app.get("/health")
    async def health() -> Health:
        """Answers once the model is loaded. It needs no key."""
        return Health(rules=len(rules_file.rules or ()), rules_stale=rules_file.is_stale)

    @app.get("/metrics", response_class=Response)
    async def prometheus_metrics() -> Response:
        """Counts and timings, in Prometheus's text format."""
        metrics.rules_stale.set(rules_file.is_stale)
        return Response(metrics.as_text(), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return error_response(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def refuse_malformed(_: Request, error: RequestValidationError) -> Response:
        return error_response(
            400,
            "Send JSON, as application/json, whose `input` is a string, a list of strings, or a list of "
            "text parts. Images cannot be judged.",
        )

    return app
