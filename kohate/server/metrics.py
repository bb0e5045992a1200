"""What the server counts, for Prometheus. No label holds anything that a client sent."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("kohate_requests", "Moderation requests.", ["status"], registry=registry)
        self.seconds = Histogram(
            "kohate_request_seconds", "Time to answer a request.", buckets=SECONDS, registry=registry
        )
        self.comments = Counter("kohate_comments", "Comments judged.", ["action"], registry=registry)
        self.batches = Histogram(
            "kohate_batch_comments", "Comments scored together.", buckets=(1, 2, 4, 16, 64), registry=registry
        )
        self.model = Gauge("kohate_model_info", "The model in service.", ["version"], registry=registry)
        self.model_stale = Gauge("kohate_model_stale", "1 while its folder is broken.", registry=registry)
        self.rules = Gauge("kohate_rules", "Rules in force.", registry=registry)
        self.rules_stale = Gauge("kohate_rules_stale", "1 while the rules file is broken.", registry=registry)


class CountRequests:
    """Middleware that counts and times the requests to `paths`, refused ones too."""

    def __init__(self, app: ASGIApp, metrics: Metrics, paths: tuple[str, ...]) -> None:
        self.app, self.metrics, self.paths = app, metrics, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def counting_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.metrics.requests.labels(message["status"]).inc()
                self.metrics.seconds.observe(time.perf_counter() - began)
            await send(message)

        await self.app(scope, receive, counting_send if scope.get("path") in self.paths else send)
