"""Monitoring: metrics for Prometheus, and a log line for each request."""

import asyncio
import logging
import time
from collections.abc import Iterator

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lnt.store import Store
from lnt.store.statistics import read_statistics
from lnt_service.api.dependencies import ServicesDep

_REQUESTS = Histogram(
    "lnt_http_request_seconds",
    "Time until this process began its response.",
    ["method", "route", "status"],
    buckets=(0.0025, 0.01, 0.05, 0.25, 1, 5, 30),
)

log = logging.getLogger("lnt.requests")
router = APIRouter(tags=["health"])


@router.get("/metrics", response_class=PlainTextResponse)
def read_monitoring_figures(services: ServicesDep) -> Response:
    """For Prometheus: the queue and the workers of the whole service, and the requests of this process."""
    text = generate_latest(_StoreCollector(services.store)) + generate_latest(REGISTRY)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _StoreCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        statistics = read_statistics(self._store.database)
        by_status = GaugeMetricFamily("lnt_experiments", "Stored experiments.", labels=["status"])
        for status, count in statistics.experiments.items():
            by_status.add_metric([status], count)
        yield by_status
        yield GaugeMetricFamily("lnt_workers", "Workers that are alive.", statistics.workers)
        limit = self._store.settings.queue_limit
        yield GaugeMetricFamily("lnt_queue_limit", "How many experiments may be queued.", limit)
        yield GaugeMetricFamily("lnt_queue_wait_seconds", "The longest current wait.", statistics.longest_wait)
        yield CounterMetricFamily("lnt_failed_attempts", "Attempts that were interrupted.", statistics.failed_attempts)


class RecordRequests:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, answered = time.perf_counter(), False

        async def recorded(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                # Log after the body has been sent, so that the client does not wait for it.
                asyncio.get_running_loop().call_soon(_record, scope, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self._app(scope, receive, recorded)
        except Exception:
            if scope["type"] == "http" and not answered:
                _record(scope, 500, time.perf_counter() - started)
            raise


def _record(scope: Scope, status: int, seconds: float) -> None:
    method, route = scope["method"], getattr(scope.get("route"), "path", None)
    # Labels come from the route table, never from the request, so their number is bounded.
    _REQUESTS.labels(method if route and status != 405 else "", route or "", status).observe(seconds)
    routine = method in ("GET", "HEAD") and status < 400
    about = {"method": method, "path": scope["path"], "status": status, "seconds": round(seconds, 4)}
    log.log(logging.DEBUG if routine else logging.INFO, "request", extra=about | {"token": scope.get("user")})
