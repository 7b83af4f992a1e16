"""A placement's saved rules."""

from typing import Self

from pydantic import Field, model_validator

from polyrec.core.schema.lists import Boost, Filter, Pin
from polyrec.core.schema.values import Body, Name
from polyrec.core.schema.writes import IsoTime


class Rule(Body):
    """Hides, boosts or pins, from `from` until just before `until`."""

    name: Name
    hide: Filter | None = Field(None, min_length=1, description="Items that pass this filter are never listed")
    boost: Boost | None = None
    pin: Pin | None = None
    start: IsoTime = Field(None, alias="from")
    end: IsoTime = Field(None, alias="until")

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(action is not None for action in (self.hide, self.boost, self.pin)) != 1:
            raise ValueError("give exactly one of hide, boost and pin")
        if self.start is not None and self.end is not None and self.end <= self.start:
            raise ValueError("put until after from")
        return self

    def is_in_force(self, now: float) -> bool:
        return (self.start is None or self.start <= now) and (self.end is None or now < self.end)
