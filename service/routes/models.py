"""Model versions: what there is, and which one is live."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from polyrec.core.bundle import verify
from polyrec.core.errors import BundleError
from polyrec.core.report.page import render_report
from polyrec.core.schema.models import LiveReply, ModelsReply, ModelVersion
from polyrec.service.http.call import ThisCall
from polyrec.service.http.errors import RequestError
from polyrec.service.runtime.worker import Worker

router = APIRouter(tags=["Models"])

REPORT_POLICY = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


@router.get("/models")
def list_models(call: ThisCall) -> ModelsReply:
    """Every version, oldest first, with its report."""
    registry, serving = call.worker.registry, call.worker.models.loaded.live.version
    models = [ModelVersion.model_validate(description) for description in registry.describe()]
    for model in models:
        model.would_stop = list(registry.experiments_ended_by(model.version))
        if model.live and model.version != serving:  # only now is it worth reading every file
            try:
                verify(registry.path(model.version))
            except BundleError as error:
                model.problem = str(error)
    previous = registry.previous()
    return ModelsReply(
        live=registry.live(),
        serving=serving,
        previous=previous,
        rolled_back=bool(registry.rolled_back_to()),
        rollback_would_stop=list(registry.experiments_ended_by(previous, rolling_back=True)) if previous else [],
        models=models,
    )


@router.get("/models/report", response_class=Response, responses={200: {"content": {"text/html": {}}}})
def model_report(
    call: ThisCall, version: Annotated[str, Query(description="Default: the live one")] = ""
) -> HTMLResponse:
    """A version's report as one HTML page."""
    version = _existing(call.worker, version or call.worker.models.loaded.live.version)
    return HTMLResponse(render_report(call.worker.registry.report(version)), headers=REPORT_POLICY)


@router.post("/models/promote")
async def promote_model(call: ThisCall, version: str) -> LiveReply:
    """Makes a version live. This worker serves it on reply, and the others once they have loaded it."""
    worker = call.worker
    await worker.reads.run(_existing, worker, version)
    return LiveReply(live=version, stopped_experiments=await worker.models.promote(version))


@router.post("/models/rollback")
async def roll_back_model(
    call: ThisCall, version: Annotated[str, Query(description="If given, any other outcome is refused")] = ""
) -> LiveReply:
    """Makes the version that was live before this one live again."""
    worker = call.worker
    version = await worker.reads.run(worker.registry.rollback_target, version)
    return LiveReply(live=version, stopped_experiments=await worker.models.promote(version, rollback=True))


def _existing(worker: Worker, version: str) -> str:
    if version not in worker.registry.versions():
        raise RequestError(404, "No model has this version. GET /models lists them.", "version")
    return version
