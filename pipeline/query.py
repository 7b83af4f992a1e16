"""What goes into the pipeline and what comes out."""

from dataclasses import dataclass, field
from typing import Literal

from polyrec.core.schema.lists import DEFAULT_N, ListOptions, Strategy

Route = Literal["recommend", "similar", "trending", "rank"]
NO_OPTIONS = ListOptions()


@dataclass(slots=True)
class Query:
    n: int = DEFAULT_N
    diversity: float | None = None  # lambda; None takes the model's suggestion
    options: ListOptions = field(default_factory=lambda: NO_OPTIONS)
    route: Route = "recommend"
    reveal_history: bool = False  # whether reasons may name stored past items


@dataclass(slots=True)
class Ranked:
    item_keys: bytes  # key_of(item_id) of each item, as uint64
    items_json: bytes  # the reply's `items` array
    strategy: Strategy
    diversity: float
    next_cursor: str | None
