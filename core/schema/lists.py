"""What a caller may ask of a list, and what comes back."""

import base64
import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from polyrec.core.schema.values import Attributes, Body, Id, Name, Scalar, Time, UserToken, as_number

DEFAULT_N = 10
DEFAULT_EXPLORE = 0.05
MAX_N = 500
MAX_LAMBDA = 1e6
MAX_HISTORY = 10_000
MAX_IDS = 10_000
MAX_RULES = 20
MAX_PAGED_ITEMS = 1000
CURSOR_BYTES_PER_ITEM = 4

Strategy = Literal["history", "cold_start", "popular"]
Route = Literal["recommend", "similar", "trending", "rank"]
Kind = Literal["alike", "together"]


def _comparable(bound: float | str) -> float | str:
    if math.isnan(as_number(bound, now=0)):
        raise ValueError("give a number, an ISO 8601 time, or a relative time such as now-48h")
    return bound


def _cursor(text: str) -> str:
    if len(base64.b64decode(text, b"-_", validate=True)) % CURSOR_BYTES_PER_ITEM:
        raise ValueError("pass the previous reply's next_cursor unchanged")
    return text


Bound = Annotated[float | str, AfterValidator(_comparable)]
Values = Scalar | Annotated[list[Scalar], Field(max_length=MAX_IDS)]
Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
InterestWeights = dict[Annotated[int, Field(ge=0, lt=1000)], Annotated[float, Field(ge=0, le=1000)]]


class Condition(Body):
    any_of: Values | None = Field(None, alias="in")
    none_of: Values | None = Field(None, alias="not")
    gt: Bound | None = None
    gte: Bound | None = None
    lt: Bound | None = None
    lte: Bound | None = None


Filter = Annotated[dict[Name, Condition | Values], Field(max_length=MAX_RULES)]


class PastEvent(Body):
    item_id: Id
    timestamp: Time | None = None
    type: Name | None = None


class Boost(Body):
    filter: Filter
    by: float = Field(ge=-1000, le=1000)


class Pin(Body):
    item_id: Id
    position: int = Field(0, ge=0, lt=MAX_N)


# Defaults come from factories, since pydantic would deep-copy a literal for each request.
class ListSettings(Body):
    """The options that a placement can save, since they say nothing of one visitor or page."""

    include_seen: bool | None = None
    only_seen: bool = Field(False, description="Only items that the user has had before")
    exclude: Ids = Field(default_factory=list)
    filter: Filter = Field(default_factory=dict)
    boost: list[Boost] = Field(default_factory=list, max_length=MAX_RULES)
    pin: list[Pin] = Field(default_factory=list, max_length=MAX_N)
    max_per: dict[Name, Annotated[int, Field(ge=1, le=MAX_IDS)]] = Field(default_factory=dict, max_length=MAX_RULES)
    novelty: float = Field(0, ge=0, le=1)
    explore: float = Field(
        DEFAULT_EXPLORE, ge=0, le=1, description="The share of places that may go to new items that were seldom shown"
    )
    fields: list[Name] = Field(default_factory=list, max_length=100)
    explain: bool = False


class ListOptions(ListSettings):
    """All that shapes a list, besides its user, length and lambda."""

    history: list[Id | PastEvent] = Field(default_factory=list, max_length=MAX_HISTORY)
    attributes: Attributes = Field(default_factory=dict)
    context: Attributes = Field(default_factory=dict)
    interests: InterestWeights = Field(default_factory=dict)
    placement: Name | None = None
    preview: bool | None = None
    cursor: Annotated[str, Field(max_length=8000), AfterValidator(_cursor)] | None = None
    item_ids: Ids = Field(
        default_factory=list,
        description="The basket of /similar, or the items that /rank orders",
    )
    user_token: UserToken = None


NO_OPTIONS = ListOptions()


class Reason(BaseModel):
    text: str
    interest: str | None = Field(None, description="The label of the item's nearest interest")
    because_of: list[dict[str, Any]] = Field([], description="Past items, as item_id and title")


class ListedItem(BaseModel):
    model_config = ConfigDict(extra="allow")

    item_id: str
    score: float
    interest: int | None
    title: str | None = None
    category: str | None = None
    reason: Reason | None = None


class ListReply(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    request_id: str
    model_version: str
    diversity: float = Field(alias="lambda")
    strategy: Strategy
    degraded: bool
    next_cursor: str | None
    experiment: str | None = None
    variant: str | None = None
    holdout: bool = Field(False, description="The user's variant is to see no list of ours, so `items` is empty")
    warnings: list[str] = Field([], description="Present when something in the request had no effect")
    items: list[ListedItem]


class Interest(BaseModel):
    interest: int
    label: str
    share: float
    merged: list[int] = Field(description="Near-duplicates shown as this one; a weight for it steers them too")
    source_items: list[dict[str, Any]]
    top_items: list[dict[str, Any]]


class InterestsReply(BaseModel):
    model_version: str
    strategy: Strategy
    interests: list[Interest]


class StageVerdict(BaseModel):
    stage: Literal["catalogue", "eligibility", "candidates", "rank", "list"]
    passed: bool
    detail: str


class Explanation(BaseModel):
    item_id: str
    model_version: str
    position: int | None = Field(description="From 0; null if the item is not in the list")
    stages: list[StageVerdict]
