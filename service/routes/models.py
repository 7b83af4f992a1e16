"""Model versions: what there is, and which one is live."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from polyrec.core.schema.models import LiveReply, ModelsReply, ModelVersion
from polyrec.service.http.call import ThisCall
from polyrec.service.http.errors import RequestError
from polyrec.service.runtime.worker import Worker

router = APIRouter(tags=["Models"])

REPORT_POLICY = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


@router.get("/models")
def list_models(call: ThisCall) -> ModelsReply:
    """Every version, oldest first, with its report."""
    registry = call.worker.registry
    models = [ModelVersion.model_validate(description) for description in registry.describe()]
    return ModelsReply(live=registry.live(), previous=registry.previous(), models=models)


@router.get("/models/report", response_class=Response, responses={200: {"content": {"text/html": {}}}})
def model_report(
    call: ThisCall, version: Annotated[str, Query(description="Default: the live one")] = ""
) -> HTMLResponse:
    """A version's report as one HTML page."""
    version = _existing(call.worker, version or call.worker.models.loaded.live.version)
    path = call.worker.registry.path(version) / "report.html"
    if not path.exists():
        raise RequestError(404, "This version has no report. Run `polyrec evaluate` for its figures.", "version")
    return HTMLResponse(path.read_bytes(), headers=REPORT_POLICY)


@router.post("/models/promote")
async def promote_model(call: ThisCall, version: str) -> LiveReply:
    """Makes a version live. This worker serves it on reply, and the others once they have loaded it."""
    worker = call.worker
    await worker.reads.run(_existing, worker, version)
    await worker.models.promote(version)
    return LiveReply(live=version)


@router.post("/models/rollback")
async def roll_back_model(call: ThisCall) -> LiveReply:
    """Makes the version that was live before this one live again."""
    worker = call.worker
    if (version := await worker.reads.run(worker.registry.previous)) is None:
        raise RequestError(409, "No version was live before this one. See GET /models, and promote one by name.")
    await worker.models.promote(version)
    return LiveReply(live=version)


def _existing(worker: Worker, version: str) -> str:
    if version not in worker.registry.versions():
        raise RequestError(404, "No model has this version. GET /models lists them.", "version")
    return version
