"""List requests as they arrive, alone or several in one."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from polyrec.core.schema.lists import DEFAULT_N, MAX_LAMBDA, MAX_N, Kind, ListOptions, ListReply, Route
from polyrec.core.schema.rules import Rule
from polyrec.core.schema.values import Body, UserId
from polyrec.core.schema.work import check_work
from polyrec.core.schema.writes import EmptyAsMissing, OptionalId

MAX_BATCH = 1000
MAX_DISTINCT_LISTS = 20
MAX_PLACEMENT_RULES = 100

Count = Annotated[int, Field(ge=1, le=MAX_N, description="How many items")]
OptionalCount = Annotated[Count | None, Field(description=f"Default: the placement's, else {DEFAULT_N}")]
Lambda = Annotated[
    Annotated[float, Field(ge=0, le=MAX_LAMBDA, allow_inf_nan=False)] | None,
    Field(
        alias="lambda", description="0 is pure relevance and larger is more diverse. Default: the model's suggestion"
    ),
]
OptionalKind = Annotated[
    Kind | None, Field(description="Of /similar: alternatives, or what is chosen along. Default: both")
]
Rules = Annotated[list[Rule], Field(max_length=MAX_PLACEMENT_RULES)]


class ListBody(ListOptions):
    """The optional body of every list route."""

    rules: Rules = Field(default_factory=list, description="As a placement has them; they add to the saved ones")

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.filter or self.boost or self.rules or self.exclude or self.item_ids:  # else each field's limit does
            check_work(self, self.rules, len(self.history) + len(self.item_ids))
        return self


class BatchEntry(ListBody):
    """The query and the body of one list request."""

    route: Route = "recommend"
    user_id: Annotated[UserId | None, EmptyAsMissing] = None
    item_id: OptionalId = None
    kind: Annotated[OptionalKind, EmptyAsMissing] = None
    diversity: Annotated[Lambda, EmptyAsMissing] = None
    n: Annotated[OptionalCount, EmptyAsMissing] = None

    @model_validator(mode="after")
    def _fits_its_route(self) -> Self:
        has_basket = "item_ids" in self.model_fields_set
        if self.route == "similar" and not (self.item_id or has_basket):
            raise ValueError("the route similar needs item_id, or a basket as item_ids")
        if self.route != "similar" and (self.item_id or self.kind):
            raise ValueError('item_id and kind need "route": "similar"')
        if self.route == "rank" and (self.n or not has_basket):
            raise ValueError("the route rank needs item_ids, and orders them all, so it takes no n")
        if self.item_ids and self.route not in ("similar", "rank"):
            raise ValueError('item_ids needs "route": "similar" or "route": "rank"')
        return self


class BatchBody(Body):
    requests: list[BatchEntry] = Field(max_length=MAX_BATCH, fail_fast=True)
    distinct: bool = Field(False, description="The lists are one page: a product appears only in the first that has it")

    @model_validator(mode="after")
    def _fits_a_page(self) -> Self:
        if self.distinct and len(self.requests) > MAX_DISTINCT_LISTS:
            raise ValueError(f"with distinct, give at most {MAX_DISTINCT_LISTS} requests")
        return self


class BatchReply(BaseModel):
    results: list[ListReply]
