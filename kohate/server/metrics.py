"""What the server counts, for Prometheus. No label holds anything that a client sent."""

import os
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self.requests = Counter("kohate_requests", "Moderation requests.", ["status"], registry=registry)
        self.seconds = Histogram(
            "kohate_request_seconds", "Time to answer a request.", buckets=SECONDS, registry=registry
        )
        self.comments = Counter("kohate_comments", "Comments judged.", ["action"], registry=registry)
        self.batches = Histogram(
            "kohate_batch_comments", "Comments scored together.", buckets=(1, 2, 4, 16, 64), registry=registry
        )
        self.rules_stale = Gauge(
            "kohate_rules_stale",
            "1 while the rules file is broken.",
            registry=registry,
            multiprocess_mode="mostrecent",
        )

    def as_text(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        of_all_workers = CollectorRegistry()
        MultiProcessCollector(of_all_workers)
        return generate_latest(of_all_workers)


class CountRequests:
    """Middleware that counts and times the requests to one path, refused ones too."""

    def __init__(self, app: ASGIApp, metrics: Metrics, path: str) -> None:
        self.app, self.metrics, self.path = app, metrics, path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def counting_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.metrics.requests.labels(message["status"]).inc()
                self.metrics.seconds.observe(time.perf_counter() - began)
            await send(message)

        await self.app(scope, receive, counting_send if scope.get("path") == self.path else send)
