"""The server: both APIs, its health and its metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from importlib.metadata import version
from typing import Literal

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from kohate.server import openai_api, perspective_api
from kohate.server.guards import (
    ANALYZE,
    BODY_SECONDS,
    LimitBody,
    RequireKey,
    error_response,
    malformed_response,
)
from kohate.server.metrics import CountRequests
from kohate.server.service import Service


class Health(BaseModel):
    status: Literal["ok", "unavailable"] = Field(description="`unavailable`, as a 503, while no worker runs.")
    workers: int = Field(description="How many are running.")
    model: str = Field(description="The version in service.")
    model_loaded_at: datetime
    model_stale: bool = Field(description="Whether its folder is broken, so that an older model answers.")
    has_categories: bool = Field(description="Whether the model scores categories and targets.")
    rules: int = Field(description="How many rules are in force.")
    rules_before: int | None = Field(description="How many there were before the file last changed.")
    rules_loaded_at: datetime | None
    rules_stale: bool = Field(description="Whether the rules file is broken, so that older rules still hold.")


def _health(service: Service) -> Health:
    pool, rules = service.pool, service.rules
    return Health(
        status="ok" if pool.workers else "unavailable",
        workers=len(pool.workers),
        model=pool.model.version,
        model_loaded_at=service.model.loaded_at,
        model_stale=service.model.is_stale,
        has_categories=pool.model.has_categories,
        rules=(rules.count or 0) if rules else 0,
        rules_before=rules.count_before if rules else None,
        rules_loaded_at=rules.loaded_at if rules else None,
        rules_stale=rules.is_stale if rules else False,
    )


def create_app(service: Service, key: str = "") -> FastAPI:
    """An ASGI application that demands `key`, if there is one. It closes `service` when it stops."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await service.close()

    app = FastAPI(
        title="kohate",
        version=version("kohate"),
        lifespan=lifespan,
        # These pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        # Many clients of Perspective send JSON with no content type.
        strict_content_type=False,
        # FastAPI's own telemetry would record failed requests, and so comments.
        telemetry={"logs": False},
        responses={"4XX": {"description": "An object `error`, whose `message` names the cause."}},
    )
    app.add_middleware(LimitBody)
    if key:
        app.add_middleware(RequireKey, key=key)
    app.add_middleware(CountRequests, metrics=service.metrics, paths=(openai_api.MODERATIONS, ANALYZE))
    openai_api.add_routes(app.router, service)
    perspective_api.add_routes(app.router, service)

    @app.get("/health")
    async def health(response: Response) -> Health:
        """Answers once the model is loaded. It needs no key."""
        response.status_code = 200 if service.pool.workers else 503
        return _health(service)

    @app.get("/metrics", response_class=Response)
    async def prometheus_metrics() -> Response:
        """Counts and timings, in Prometheus's text format."""
        metrics, state = service.metrics, _health(service)
        metrics.model.clear()
        metrics.model.labels(state.model).set(1)
        metrics.model_stale.set(state.model_stale)
        metrics.rules.set(state.rules)
        metrics.rules_stale.set(state.rules_stale)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> Response:
        return error_response(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def refuse_malformed(request: Request, error: RequestValidationError) -> Response:
        return malformed_response(request, error)

    return app


async def run(service: Service, key: str, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    config = uvicorn.Config(
        create_app(service, key),
        host,
        port,
        # These would log addresses, which hold Perspective's key, and a careless client's comments.
        access_log=False,
        ws="none",
        # By then a body that stalled has been refused.
        timeout_graceful_shutdown=BODY_SECONDS + 2,
    )
    try:
        # Before uvicorn starts, so that a bad model or rules file is one clear message.
        await service.start()
        await uvicorn.Server(config).serve()
    finally:
        await service.close()
