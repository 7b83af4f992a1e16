"""The routes that load balancers, Prometheus and the console ask."""

import time
from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.schema.keys import KeyReply
from polyrec.service.http.access import configured_keys
from polyrec.service.http.call import ThisCall

router = APIRouter(tags=["Status"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    status: Literal["ready"] = "ready"
    model_version: str = Field(description="The version that this worker serves")
    degraded: bool = Field(description="Whether the store is down")


@router.get("/health")
async def health() -> Health:
    """The process answers."""
    return Health()


@router.get("/ready")
async def ready(call: ThisCall) -> Readiness:
    """The model is warm. A worker stays ready while the store is down, since it still gives lists."""
    version = call.worker.models.loaded.live.version
    try:
        call.worker.store.read([])
    except StoreUnavailableError:
        return Readiness(model_version=version, degraded=True)
    return Readiness(model_version=version, degraded=False)


@router.get("/key")
async def key(call: ThisCall) -> KeyReply:
    """Which key the request holds."""
    return KeyReply.model_validate({"role": call.role.name.lower(), "open": not configured_keys(call.worker.settings)})


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(call: ThisCall) -> Response:
    """Prometheus metrics, summed over this server's workers."""
    worker = call.worker
    archive_lag = worker.upkeep.archive_lag()
    model_age = time.time() - worker.models.loaded.live.recommender.created_at
    return Response(worker.metrics.render(model_age, archive_lag), media_type=CONTENT_TYPE_LATEST)
