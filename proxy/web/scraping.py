"""The metrics' path."""

from collections.abc import Callable
from time import monotonic

from fastapi import APIRouter, Request, Response
from prometheus_client.exposition import choose_encoder

from proxy.export.metrics import Live, Metrics
from proxy.pipeline.scheduler import paced
from proxy.web.replicas import AskReplicas


def metrics_router(metrics: Metrics, live: Callable[[], dict[str, Live]], replicas: AskReplicas) -> APIRouter:
    router = APIRouter()

    @router.get("/metrics")
    async def scrape(request: Request) -> Response:
        encoder, content_type = choose_encoder(request.headers.get("accept", ""))
        metrics.by_replica.refresh(replicas(), monotonic())
        page = await paced(metrics.render(encoder, live()))
        return Response(page, headers={"content-type": content_type})

    return router
