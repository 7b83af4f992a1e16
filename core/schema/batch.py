"""Several lists in one request."""

from typing import Annotated

from pydantic import BaseModel, Field

from polyrec.core.schema.lists import DEFAULT_N, MAX_LAMBDA, MAX_N, ListOptions, ListReply
from polyrec.core.schema.values import Body
from polyrec.core.schema.writes import EmptyAsMissing, OptionalId

MAX_BATCH = 1000

Count = Annotated[int, Field(ge=1, le=MAX_N, description="How many items")]
Lambda = Annotated[
    Annotated[float, Field(ge=0, le=MAX_LAMBDA, allow_inf_nan=False)] | None,
    EmptyAsMissing,
    Field(
        alias="lambda", description="0 is pure relevance and larger is more diverse. Default: the model's suggestion"
    ),
]


class BatchEntry(ListOptions):
    """The query and the body of one POST /recommend."""

    user_id: OptionalId = None
    diversity: Lambda = None
    n: Count = DEFAULT_N


class BatchBody(Body):
    requests: list[BatchEntry] = Field(max_length=MAX_BATCH, fail_fast=True)


class BatchReply(BaseModel):
    results: list[ListReply]
