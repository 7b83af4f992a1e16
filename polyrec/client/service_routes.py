"""The routes of models, experiments, figures and status."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from polyrec.client.arguments import Record, Time
from polyrec.client.binding import route
from polyrec.client.operations import Operation
from polyrec.core.schema.analytics import Dimension, ExperimentReport, ExperimentsReply, Metric, StatsReply
from polyrec.core.schema.keys import KeyReply
from polyrec.core.schema.models import LiveReply, ModelsReply


class ServiceRoutes:
    @route
    def models(self) -> Operation[ModelsReply]:
        """Every model version, with its report."""
        return Operation("GET", "/models", ModelsReply.model_validate_json)

    @route
    def model_report(self, version: str | None = None) -> Operation[str]:
        """A version's report as an HTML page. The default is the live one."""
        return Operation("GET", "/models/report", bytes.decode, {"version": version})

    @route
    def promote(self, version: str) -> Operation[LiveReply]:
        """Makes a version live."""
        return Operation("POST", "/models/promote", LiveReply.model_validate_json, {"version": version}, slow=True)

    @route
    def rollback(self, version: str | None = None) -> Operation[LiveReply]:
        """Makes the version that was live before this one live again. It is refused if that is not `version`."""
        query = {"version": version}
        return Operation("POST", "/models/rollback", LiveReply.model_validate_json, query, repeatable=False, slow=True)

    @route
    def experiments(self) -> Operation[ExperimentsReply]:
        """Every experiment with its results, newest first."""
        return Operation("GET", "/experiments", ExperimentsReply.model_validate_json)

    @route
    def start_experiment(
        self, name: str, variants: Sequence[Record], *, placements: Sequence[str] = (), metric: Metric | None = None
    ) -> Operation[ExperimentReport]:
        """The first variant is the control."""
        body = {"name": name, "variants": variants, "placements": placements} | ({"metric": metric} if metric else {})
        return Operation("POST", "/experiments", ExperimentReport.model_validate_json, body=body, repeatable=False)

    @route
    def stop_experiment(self, name: str) -> Operation[ExperimentReport]:
        """Stops an experiment and keeps its results."""
        return Operation("DELETE", "/experiments", ExperimentReport.model_validate_json, {"name": name})

    @route
    def stats(
        self,
        *,
        start: Time | None = None,
        end: Time | None = None,
        step: str | int | None = None,
        by: Dimension | None = None,
    ) -> Operation[StatsReply]:
        """Traffic over time. The default is the last 24 hours."""
        query = {"from": _time(start), "to": _time(end), "step": step, "by": by}
        return Operation("GET", "/stats", StatsReply.model_validate_json, query)

    @route
    def health(self) -> Operation[dict[str, Any]]:
        """Returns if the server answers."""
        return Operation("GET", "/health", json.loads)

    @route
    def ready(self) -> Operation[dict[str, Any]]:
        """Returns if the server can give lists, with its `model_version` and whether it is `degraded`."""
        return Operation("GET", "/ready", json.loads)

    @route
    def key(self) -> Operation[KeyReply]:
        """Which key this client holds."""
        return Operation("GET", "/key", KeyReply.model_validate_json)

    @route
    def metrics(self) -> Operation[str]:
        """The metrics in Prometheus's text format."""
        return Operation("GET", "/metrics", bytes.decode)


def _time(value: Time | None) -> str | float | None:
    return value.isoformat() if isinstance(value, datetime) else value
