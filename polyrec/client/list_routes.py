"""The routes of lists and placements. `diversity` is the API's `lambda`, a keyword in Python."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from polyrec.client.arguments import BatchRequest, Id, Options, Record
from polyrec.client.binding import route
from polyrec.client.operations import Operation
from polyrec.core.schema.batch import BatchReply
from polyrec.core.schema.lists import Explanation, InterestsReply, Kind, ListReply
from polyrec.core.schema.placements import Defaults, PlacementsReply, RemovedReply, SavedPlacement
from polyrec.core.schema.rules import Rule


class ListRoutes:
    @route
    def recommend(
        self,
        user_id: Id | None = None,
        *,
        n: int | None = None,
        diversity: float | None = None,
        **options: Unpack[Options],
    ) -> Operation[ListReply]:
        """A list for a user, or for an anonymous visitor."""
        return _list("/recommend", user_id, n, diversity, options)

    @route
    def recommend_batch(self, requests: Iterable[BatchRequest], *, distinct: bool = False) -> Operation[BatchReply]:
        """Several lists, in the order asked. With `distinct` they are one page, which shows no product twice."""
        body = {"requests": list(requests), "distinct": distinct}
        return Operation("POST", "/recommend/batch", BatchReply.model_validate_json, body=body)

    @route
    def similar(
        self,
        item_ids: Id | Sequence[Id],
        user_id: Id | None = None,
        *,
        n: int | None = None,
        diversity: float | None = None,
        kind: Kind | None = None,
        **options: Unpack[Options],
    ) -> Operation[ListReply]:
        """Items that go with one item or a basket: alternatives (`alike`), those chosen along (`together`), or both."""
        basket = [item_ids] if isinstance(item_ids, str | int) else item_ids
        return _list("/similar", user_id, n, diversity, {**options, "item_ids": basket}, kind)

    @route
    def trending(
        self,
        user_id: Id | None = None,
        *,
        n: int | None = None,
        diversity: float | None = None,
        **options: Unpack[Options],
    ) -> Operation[ListReply]:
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
    ) -> Operation[ListReply]:
        """Orders the given items for a user."""
        return _list("/rank", user_id, None, diversity, {**options, "item_ids": item_ids})

    @route
    def interests(self, user_id: Id | None = None, **options: Unpack[Options]) -> Operation[InterestsReply]:
        """A user's or a visitor's interests, each with its label, share and items."""
        return Operation("POST", "/interests", InterestsReply.model_validate_json, {"user_id": user_id}, options)

    @route
    def explain(
        self,
        item_id: Id,
        user_id: Id | None = None,
        *,
        n: int | None = None,
        diversity: float | None = None,
        **options: Unpack[Options],
    ) -> Operation[Explanation]:
        """Why an item is or is not in the list that `recommend` gives for the other arguments."""
        query = {"item_id": item_id, "user_id": user_id, "n": n, "lambda": diversity}
        return Operation("POST", "/explain", Explanation.model_validate_json, query, options)

    @route
    def placements(self) -> Operation[PlacementsReply]:
        """Every saved placement."""
        return Operation("GET", "/placements", PlacementsReply.model_validate_json)

    @route
    def put_placement(
        self,
        name: str,
        *,
        defaults: Record | Defaults | None = None,
        rules: Iterable[Record | Rule] = (),
        public: bool = False,
        revision: int | None = None,
    ) -> Operation[SavedPlacement]:
        """Saves a placement whole. With the `revision` that you read, it is refused if another save came between."""
        body = {"name": name, "defaults": defaults or {}, "rules": list(rules), "public": public, "revision": revision}
        return Operation("PUT", "/placements", SavedPlacement.model_validate_json, body=body)

    @route
    def delete_placement(self, name: str, *, revision: int | None = None) -> Operation[RemovedReply]:
        """Removes a placement."""
        query = {"name": name, "revision": revision}
        return Operation("DELETE", "/placements", RemovedReply.model_validate_json, query, repeatable=False)


def _list(
    path: str, user_id: Id | None, n: int | None, diversity: float | None, body: Record, kind: Kind | None = None
) -> Operation[ListReply]:
    query = {"user_id": user_id, "n": n, "lambda": diversity, "kind": kind}
    return Operation("POST", path, ListReply.model_validate_json, query, body)
