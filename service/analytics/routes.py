"""/stats and /experiments."""

import time
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import orjson
from fastapi import APIRouter, Query, Response
from pydantic import BeforeValidator

from polyrec.core.experiment_file import (
    ExperimentConflictError,
    UnknownExperimentError,
    read_experiments,
    start_experiment,
    stop_experiment,
)
from polyrec.core.impressions.database import transaction
from polyrec.core.registry import Registry
from polyrec.core.schema.analytics import (
    Dimension,
    Experiment,
    ExperimentReport,
    ExperimentsReply,
    NewExperiment,
    StatsReply,
)
from polyrec.core.schema.values import LAST_SECOND, Name, as_number, epoch_seconds
from polyrec.service.analytics.facade import Analytics
from polyrec.service.analytics.new_items import NewItemShowings
from polyrec.service.analytics.results import first_report, read_report
from polyrec.service.analytics.starting import check_models, check_settings
from polyrec.service.analytics.stats import as_csv, read_stats
from polyrec.service.analytics.totals import DAY
from polyrec.service.http.errors import RequestError
from polyrec.service.runtime.limits import BoundedExecutor

MAX_STEP_SECONDS = 3660 * DAY
TIME_HELP = "ISO 8601, milliseconds since 1970, or a relative time such as now-24h"

_EMPTY_AS_NONE = BeforeValidator(lambda value: value or None)


def build_router(analytics: Analytics) -> APIRouter:
    router = APIRouter(tags=["analytics"])
    home = analytics.home
    # One thread, so that however many dashboards ask at once, lists share the interpreter with only one.
    executor = BoundedExecutor("analytics", threads=1, limit=64)

    def reports(experiments: Sequence[Experiment]) -> list[ExperimentReport]:
        analytics.refresh()
        analytics.settle()
        with transaction(home) as database:
            return [read_report(database, experiment) for experiment in experiments]

    @router.get("/stats", response_model=StatsReply, responses={200: {"content": {"text/csv": {}}}})
    async def stats(
        start: Annotated[str, Query(alias="from", description=f"{TIME_HELP}. Default: a day before `to`")] = "",
        end: Annotated[str, Query(alias="to", description=f"{TIME_HELP}. Default: now")] = "",
        step: Annotated[str, Query(description="Such as 5m, 1h, 1d, 1w, or seconds. Default: up to 100 steps")] = "",
        by: Annotated[Dimension | None, _EMPTY_AS_NONE] = None,
        format: Annotated[Literal["json", "csv"] | None, _EMPTY_AS_NONE] = None,
    ) -> Response:
        """Traffic, latency, click-through, revenue and catalogue coverage over time, and how new items fare."""
        last = _time("to", end or "now")
        first = _time("from", start) if start else max(last - DAY, 0)
        if first > last:
            raise RequestError(422, "from is after to. Swap them, or give an earlier from.", "from")
        seconds, catalogue = _step(step) if step else None, analytics.catalogue()
        is_listed = catalogue.is_listed(slice(catalogue.item_count), int(time.time()))
        listed, new_items = int(np.count_nonzero(is_listed)), NewItemShowings(catalogue, is_listed)

        def answer() -> Response:
            analytics.refresh()
            with transaction(home) as database:
                reply = read_stats(database, first, last, seconds, by, listed)
                reply["new_items"] = new_items.figures(database)
            if format == "csv":
                return Response(as_csv(reply["rows"], by), media_type="text/csv")
            return Response(orjson.dumps(reply), media_type="application/json")

        return await executor.run(answer)

    @router.get("/experiments")
    async def experiments() -> ExperimentsReply:
        """Every experiment with its results so far. They stay valid however often you look."""
        return await executor.run(lambda: ExperimentsReply(experiments=reports(read_experiments(home)[::-1])))

    @router.post("/experiments", status_code=201, name="start_experiment")
    async def start(new: NewExperiment) -> ExperimentReport:
        """Starts an experiment. A placement can be in one at a time."""
        check_settings(new, analytics.catalogue())
        return await executor.run(lambda: first_report(_start(analytics, new)))

    @router.delete("/experiments", name="stop_experiment")
    async def stop(name: Annotated[Name, Query()]) -> ExperimentReport:
        """Stops an experiment. The reply has its final results."""
        return await executor.run(lambda: reports([_stop(analytics, name)])[0])

    return router


def _start(analytics: Analytics, new: NewExperiment) -> Experiment:
    if not analytics.settings.impressions:
        raise RequestError(409, "Experiments are measured on impressions, which are off. Set POLYREC_IMPRESSIONS=true.")
    check_models(new, Registry(analytics.home))
    try:
        started = start_experiment(analytics.home, new)
    except ExperimentConflictError as error:
        raise RequestError(409, str(error), error.field) from None
    analytics.load_experiments()
    return started


def _stop(analytics: Analytics, name: str) -> Experiment:
    try:
        stopped = stop_experiment(analytics.home, name)
    except UnknownExperimentError as error:
        raise RequestError(404, str(error), "name") from None
    analytics.load_experiments()
    return stopped


def _time(field: str, text: str) -> float:
    # The plus of a time zone arrives as a space unless the caller escaped it.
    seconds = as_number(text.replace(" ", "+") if "T" in text else text, now=time.time())
    if "-" not in text:  # a number, whose size tells its unit
        seconds = epoch_seconds(seconds)
    if not 0 <= seconds <= LAST_SECOND:
        raise RequestError(422, f"{field} is not a time from 1970 to 2106. Give {TIME_HELP}.", field)
    return seconds


def _step(text: str) -> int:
    seconds = as_number(f"now+{text}s" if text.isdigit() else f"now+{text}", now=0)
    if not 0 < seconds <= MAX_STEP_SECONDS:
        raise RequestError(422, "step should be a length of up to ten years, such as 5m, 1h, 1d, 1w or 3600.", "step")
    return int(seconds)
