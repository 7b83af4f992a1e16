"""Ids, times and attribute values as they travel in JSON, and their limits."""

import math
import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from polyrec.core.user_ids import canonical_user_id

MAX_ID_LENGTH = 512
MAX_TEXT_LENGTH = 100_000
MAX_ATTRIBUTES = 500
LAST_SECOND = 2**32 - 1

_RELATIVE_TIME = re.compile(r"now(?:([+-]\d{1,9})([smhdw]))?")
_ISO_DATE = re.compile(r"\d{4}-")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, populate_by_name=True)


def epoch_seconds(number: float) -> float:
    """Seconds since 1970 from seconds, milliseconds or microseconds, told apart by size."""
    return number / (1e6 if abs(number) >= 1e14 else 1e3 if abs(number) >= 1e11 else 1)


def as_number(value: Any, now: float | None = None) -> float:
    """A number, a number as text, or a time in seconds; NaN otherwise. With `now`, also `now-48h`."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return math.nan
    try:
        number = float(value)
        return number if math.isfinite(number) else math.nan
    except (ValueError, OverflowError):
        text = str(value)
    if now is not None and (match := _RELATIVE_TIME.fullmatch(text)):
        return now + (int(match[1]) * _UNIT_SECONDS[match[2]] if match[1] else 0)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _time(value: Any) -> float:
    if isinstance(value, datetime):
        value = value.isoformat()
    seconds = as_number(value)
    if not (isinstance(value, str) and _ISO_DATE.match(value)):
        seconds = epoch_seconds(seconds)
    if not 0 <= seconds <= LAST_SECOND:
        raise ValueError("give a time between 1970 and 2106, as ISO 8601 or in seconds, milliseconds or microseconds")
    return seconds


def _integer_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH), BeforeValidator(_integer_as_text)]
UserId = Annotated[Id, AfterValidator(canonical_user_id)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Time = Annotated[float, BeforeValidator(_time), WithJsonSchema({"type": ["number", "string"]})]
Scalar = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] | bool | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float
Attributes = Annotated[
    dict[Name, Scalar | Annotated[list[Scalar], Field(max_length=1000)] | None], Field(max_length=MAX_ATTRIBUTES)
]
UserToken = Annotated[
    Annotated[str, Field(max_length=200)] | None,
    Field(description="With the public key: the hex HMAC-SHA256 of a customer's id under POLYREC_TOKEN_SECRET"),
]
