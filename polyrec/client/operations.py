"""One call without its input and output: how it is sent, when it is tried again, and how its reply is read."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import httpx
from pydantic import TypeAdapter

from polyrec.client.errors import ApiError, NoReplyError

FIRST_PAUSE_SECONDS = 0.1
MAX_PAUSE_SECONDS = 5.0
SLOW_CALL_SECONDS = 120.0
PASSING_STATUSES = {429, 502, 503, 504}
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)

Reply = TypeVar("Reply")
Outcome = httpx.Response | httpx.RequestError

_ANY: TypeAdapter[Any] = TypeAdapter(Any)


@dataclass(frozen=True)
class Operation(Generic[Reply]):
    method: str
    path: str
    read: Callable[[bytes], Reply]
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Mapping[str, Any] | None = None
    repeatable: bool = True  # Sending it twice has the effect of sending it once.
    slow: bool = False  # The server may load a model or rewrite files before it replies.

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        """Made once, so that every attempt sends the same bytes."""
        query = {name: value for name, value in self.query.items() if value is not None}
        content = _ANY.dump_json(self.body, by_alias=True, exclude_unset=True) if self.body else None
        headers = {"Content-Type": "application/json"} if content else None
        timeout = httpx.Timeout(http.timeout)
        if self.slow and timeout.read is not None:
            timeout.read = max(timeout.read, SLOW_CALL_SECONDS)
        return http.build_request(
            self.method, self.path, params=query, content=content, headers=headers, timeout=timeout
        )

    def pause_before_retry(self, outcome: Outcome, retried: int, retries: int) -> float | None:
        """Seconds to wait before another attempt, or None if this outcome is final."""
        if retried >= retries or not self._may_retry(outcome):
            return None
        asked = outcome.headers.get("retry-after", "") if isinstance(outcome, httpx.Response) else ""
        seconds = int(asked) if asked.isdecimal() else FIRST_PAUSE_SECONDS * 2**retried
        # The spread keeps callers that failed together from coming back together.
        return min(seconds, MAX_PAUSE_SECONDS) * random.uniform(1, 1.5)

    def result(self, outcome: Outcome) -> Reply:
        if isinstance(outcome, httpx.RequestError):
            raise NoReplyError(
                f"{self.method} {self.path} got no reply ({outcome!r}). "
                "Check the client's url and timeout, and that polyrec serve is running."
            ) from outcome
        try:
            if outcome.is_success:
                return self.read(outcome.content)
            problem = outcome.json()["error"]
            raise ApiError(problem["message"], outcome.status_code, problem.get("field"))
        except (ValueError, LookupError, TypeError) as error:
            raise ApiError(
                f"{self.method} {self.path} got status {outcome.status_code} with a body that is not polyrec's. "
                "Check the client's url, and any proxy in between.",
                outcome.status_code,
            ) from error

    def _may_retry(self, outcome: Outcome) -> bool:
        if isinstance(outcome, httpx.Response):
            return self.repeatable and outcome.status_code in PASSING_STATUSES
        return self.repeatable or isinstance(outcome, NEVER_SENT)
