"""Every route of the API, described once for both clients. `diversity` is the API's `lambda`, a keyword in Python."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Unpack
from uuid import uuid4

from polyrec.client.arguments import Event, Id, ListRequest, Options, Record, Time
from polyrec.client.binding import route
from polyrec.client.calls import Call
from polyrec.core.schema.analytics import Dimension, ExperimentReport, ExperimentsReply, Metric, StatsReply
from polyrec.core.schema.batch import BatchReply
from polyrec.core.schema.lists import DEFAULT_N, Explanation, InterestsReply, ListReply
from polyrec.core.schema.models import LiveReply, ModelsReply
from polyrec.core.schema.writes import (
    ErasedReply,
    EventsReply,
    Item,
    ItemsReply,
    MergedReply,
    UpdatedReply,
    User,
    WithdrawnReply,
)


class Routes:
    @route
    def recommend(
        self,
        user_id: Id | None = None,
        *,
        n: int = DEFAULT_N,
        diversity: float | None = None,
        **options: Unpack[Options],
    ) -> Call[ListReply]:
        """A list for a user, or for an anonymous visitor."""
        return _list("/recommend", user_id, n, diversity, options)

    @route
    def recommend_batch(self, requests: Iterable[ListRequest]) -> Call[BatchReply]:
        """Several lists, in the order asked. Each request holds the arguments of `recommend`."""
        return Call("POST", "/recommend/batch", BatchReply.model_validate_json, body={"requests": list(requests)})

    @route
    def similar(
        self,
        item_ids: Id | Sequence[Id],
        user_id: Id | None = None,
        *,
        n: int = DEFAULT_N,
        diversity: float | None = None,
        **options: Unpack[Options],
    ) -> Call[ListReply]:
        """Items that go with one item, or with a basket."""
        basket = [item_ids] if isinstance(item_ids, str | int) else item_ids
        return _list("/similar", user_id, n, diversity, {**options, "item_ids": basket})

    @route
    def trending(
        self,
        user_id: Id | None = None,
        *,
        n: int = DEFAULT_N,
        diversity: float | None = None,
        **options: Unpack[Options],
    ) -> Call[ListReply]:
        """What people have been choosing lately."""
        return _list("/trending", user_id, n, diversity, options)

    @route
    def rank(
        self,
        item_ids: Sequence[Id],
        user_id: Id | None = None,
        *,
        diversity: float | None = None,
        **options: Unpack[Options],
    ) -> Call[ListReply]:
        """Orders the given items for a user."""
        return _list("/rank", user_id, None, diversity, {**options, "item_ids": item_ids})

    @route
    def interests(self, user_id: Id | None = None, **options: Unpack[Options]) -> Call[InterestsReply]:
        """A user's or a visitor's interests, each with its label, share and items."""
        return Call("POST", "/interests", InterestsReply.model_validate_json, {"user_id": user_id}, options)

    @route
    def explain(
        self,
        item_id: Id,
        user_id: Id | None = None,
        *,
        n: int = DEFAULT_N,
        diversity: float | None = None,
        **options: Unpack[Options],
    ) -> Call[Explanation]:
        """Why an item is or is not in the list that `recommend` gives for the other arguments."""
        query = {"item_id": item_id, "user_id": user_id, "n": n, "lambda": diversity}
        return Call("POST", "/explain", Explanation.model_validate_json, query, options)

    @route
    def send_events(self, events: Iterable[Event | Record]) -> Call[EventsReply]:
        """Records what users did. The events are durable on return, and a retry never counts one twice."""
        body = {"events": [_with_identity(event) for event in events]}
        return Call("POST", "/events", EventsReply.model_validate_json, body=body)

    @route
    def put_items(self, items: Iterable[Record]) -> Call[UpdatedReply]:
        """Creates items, or updates the fields given. None removes a field."""
        return Call("PUT", "/items", UpdatedReply.model_validate_json, body={"items": list(items)})

    @route
    def get_item(self, item_id: Id) -> Call[Item]:
        """An item's record, and whether it is listed now."""
        return Call("GET", "/items", Item.model_validate_json, {"item_id": item_id})

    @route
    def search_items(self, text: str, *, n: int | None = None) -> Call[ItemsReply]:
        """Finds items by id or by words of the title."""
        return Call("GET", "/items/search", ItemsReply.model_validate_json, {"q": text, "n": n})

    @route
    def withdraw_item(self, item_id: Id) -> Call[WithdrawnReply]:
        """Takes an item out of every list."""
        return Call("DELETE", "/items", WithdrawnReply.model_validate_json, {"item_id": item_id})

    @route
    def put_users(self, users: Iterable[Record]) -> Call[UpdatedReply]:
        """Creates users, or updates the attributes given. None removes one."""
        return Call("PUT", "/users", UpdatedReply.model_validate_json, body={"users": list(users)})

    @route
    def get_user(self, user_id: Id) -> Call[User]:
        """A user's attributes and recent history."""
        return Call("GET", "/users", User.model_validate_json, {"user_id": user_id})

    @route
    def merge_users(self, visitor_id: Id, *, into: Id) -> Call[MergedReply]:
        """At login: moves a visitor's history and attributes to the user."""
        return Call("POST", "/users/merge", MergedReply.model_validate_json, body={"from": visitor_id, "into": into})

    @route
    def erase_user(self, user_id: Id) -> Call[ErasedReply]:
        """Erases a user for good."""
        return Call("DELETE", "/users", ErasedReply.model_validate_json, {"user_id": user_id}, slow=True)

    @route
    def models(self) -> Call[ModelsReply]:
        """Every model version, with its report."""
        return Call("GET", "/models", ModelsReply.model_validate_json)

    @route
    def model_report(self, version: str | None = None) -> Call[str]:
        """A version's report as an HTML page. The default is the live one."""
        return Call("GET", "/models/report", bytes.decode, {"version": version})

    @route
    def promote(self, version: str) -> Call[LiveReply]:
        """Makes a version live."""
        return Call("POST", "/models/promote", LiveReply.model_validate_json, {"version": version}, slow=True)

    @route
    def rollback(self) -> Call[LiveReply]:
        """Makes the version that was live before this one live again."""
        return Call("POST", "/models/rollback", LiveReply.model_validate_json, repeatable=False, slow=True)

    @route
    def experiments(self) -> Call[ExperimentsReply]:
        """Every experiment with its results, newest first."""
        return Call("GET", "/experiments", ExperimentsReply.model_validate_json)

    @route
    def start_experiment(
        self, name: str, variants: Sequence[Record], *, placements: Sequence[str] = (), metric: Metric = "click_through"
    ) -> Call[ExperimentReport]:
        """The first variant is the control."""
        body = {"name": name, "variants": variants, "placements": placements, "metric": metric}
        return Call("POST", "/experiments", ExperimentReport.model_validate_json, body=body, repeatable=False)

    @route
    def stop_experiment(self, name: str) -> Call[ExperimentReport]:
        """Stops an experiment and keeps its results."""
        return Call("DELETE", "/experiments", ExperimentReport.model_validate_json, {"name": name})

    @route
    def stats(
        self,
        *,
        start: Time | None = None,
        end: Time | None = None,
        step: str | int | None = None,
        by: Dimension | None = None,
    ) -> Call[StatsReply]:
        """Traffic over time. The default is the last 24 hours."""
        query = {"from": _time(start), "to": _time(end), "step": step, "by": by}
        return Call("GET", "/stats", StatsReply.model_validate_json, query)

    @route
    def health(self) -> Call[dict[str, Any]]:
        """Returns if the server answers."""
        return Call("GET", "/health", json.loads)

    @route
    def ready(self) -> Call[dict[str, Any]]:
        """Returns if the server can give lists, with its `model_version` and whether it is `degraded`."""
        return Call("GET", "/ready", json.loads)

    @route
    def metrics(self) -> Call[str]:
        """The metrics in Prometheus's text format."""
        return Call("GET", "/metrics", bytes.decode)


def _list(path: str, user_id: Id | None, n: int | None, diversity: float | None, body: Record) -> Call[ListReply]:
    return Call("POST", path, ListReply.model_validate_json, {"user_id": user_id, "n": n, "lambda": diversity}, body)


def _with_identity(event: Record) -> Record:
    """An order's event is known by its order, item and type. An id of ours would hide it from a later import."""
    if any(event.get(name) not in (None, "") for name in ("event_id", "order_id")):
        return event
    return {**event, "event_id": uuid4().hex}


def _time(value: Time | None) -> str | float | None:
    return value.isoformat() if isinstance(value, datetime) else value
