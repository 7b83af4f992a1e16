"""What goes into the pipeline and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from polyrec.core.schema.lists import DEFAULT_N, NO_OPTIONS, Kind, ListOptions, Route, Strategy
from polyrec.core.schema.rules import Rule


@dataclass(slots=True)
class Query:
    n: int = DEFAULT_N
    diversity: float | None = None  # lambda; None takes the model's suggestion
    options: ListOptions = field(default_factory=lambda: NO_OPTIONS)
    route: Route = "recommend"
    reveal_history: bool = False  # whether reasons may name stored past items
    rules: tuple[Rule, ...] = ()  # the saved rules in force: the same tuple for as long as they stay the same
    kind: Kind | None = None  # of /similar
    bestsellers: bool = False  # popular items, whoever asks
    left_out: bytes = b""  # the `item_keys` of other lists, whose products this one leaves out
    at: int = 0  # when it was asked, if that is not now


@dataclass(slots=True)
class Ranked:
    item_keys: bytes  # key_of(item_id) of each item, as uint64
    items_json: bytes  # the reply's `items` array
    strategy: Strategy
    diversity: float
    next_cursor: str | None
    warnings: Sequence[str] = ()  # what in the query had no effect
