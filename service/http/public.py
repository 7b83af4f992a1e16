"""The bounds of the public key, which anyone can read in a web page. They are checked before a route runs."""

import hmac
import math
import re
from collections.abc import Set
from typing import Any

from polyrec.core.event_names import DISLIKE, canonical_type
from polyrec.core.schema.batch import MAX_DISTINCT_LISTS, BatchBody, ListBody
from polyrec.core.schema.lists import MAX_N
from polyrec.core.schema.writes import EventsBody, MergeBody
from polyrec.service.http.call import Call
from polyrec.service.http.client_address import client_address
from polyrec.service.http.errors import RequestError

MAX_PUBLIC_BODY_BYTES = 2**16  # as for sendBeacon
MAX_PUBLIC_COUNT = 100  # of a list's items, a history's entries, or events
VISITOR_ID = re.compile("pv_[0-9a-f]{32}")  # the prefix keeps out customers' ids that are a UUID or a hash
BODY_FIELDS = frozenset({"placement", "user_token", "item_ids", "history", "context", "cursor", "preview"})
ENTRY_FIELDS = BODY_FIELDS | {"route", "user_id", "item_id", "kind", "n", "diversity"}


def check_public(call: Call, route: str, query: Any, body: Any) -> None:
    match body:
        case ListBody():
            _check_list(call, route.removeprefix("/"), query, body, BODY_FIELDS, "")
        case BatchBody():
            _at_most(len(body.requests), MAX_DISTINCT_LISTS, "requests")
            for number, entry in enumerate(body.requests):
                _check_list(call, entry.route, entry, entry, ENTRY_FIELDS, f"requests[{number}].")
        case EventsBody():
            _check_events(call, body)
        case MergeBody():
            _check_login(call, body)
        case _:
            raise RequestError(403, "The public key does not allow this.", "Authorization")


def _check_list(call: Call, route: str, query: Any, body: ListBody, allowed: Set[str], prefix: str) -> None:
    if not body.model_fields_set <= allowed:
        name = min(body.model_fields_set - allowed)
        raise RequestError(403, f"The public key cannot send {name}. Save it in the placement.", prefix + name)
    if not call.worker.placements[body.placement or route].is_public:
        message = 'The public key gets only the lists of a placement that is saved with "public": true. Name one.'
        raise RequestError(403, message, f"{prefix}placement")
    _at_most(getattr(query, "n", None) or 0, MAX_PUBLIC_COUNT, f"{prefix}n")
    _at_most(len(body.history), MAX_PUBLIC_COUNT, f"{prefix}history")
    _at_most(len(body.item_ids), MAX_N, f"{prefix}item_ids")
    if query.user_id:
        _check_identity(call, query.user_id, body.user_token, prefix)


def _check_events(call: Call, body: EventsBody) -> None:
    _at_most(len(body.events), min(MAX_PUBLIC_COUNT, call.worker.public_rate.per_minute), "events")
    for number, event in enumerate(body.events):
        prefix = f"events[{number}]."
        if not event.user_id:  # it would belong to a session or an order, which may be another's
            raise RequestError(403, "With the public key, give each event a user_id.", f"{prefix}user_id")
        _check_identity(call, event.user_id, event.user_token or body.user_token, "")
        if canonical_type(event.type) not in (None, DISLIKE, *call.worker.settings.event_weights):
            message = "The public key sends only known types. Give this one a weight in POLYREC_EVENT_WEIGHTS."
            raise RequestError(403, message, f"{prefix}type")
    _check_rate(call, len(body.events))


def _check_login(call: Call, body: MergeBody) -> None:
    if not VISITOR_ID.fullmatch(body.source):
        raise RequestError(403, "With the public key, from must be a visitor id: pv_ and 32 hex digits.", "from")
    _check_token(call, body.target, body.user_token, "")
    _check_rate(call, 1)


def _check_identity(call: Call, user_id: str, token: str | None, prefix: str) -> None:
    if not VISITOR_ID.fullmatch(user_id):
        _check_token(call, user_id, token, prefix)


def _check_token(call: Call, user_id: str, token: str | None, prefix: str) -> None:
    if (secret := call.worker.settings.token_secret) is None or not secret.get_secret_value().strip():
        message = "The public key acts only for visitor ids (pv_ and 32 hex digits) until POLYREC_TOKEN_SECRET is set."
        raise RequestError(403, message, f"{prefix}user_token")
    expected = hmac.digest(secret.get_secret_value().strip().encode(), user_id.encode(), "sha256").hex()
    if not hmac.compare_digest(expected.encode(), (token or "").lower().encode()):
        message = "user_token is missing or wrong. Send the hex HMAC-SHA256 of the id under POLYREC_TOKEN_SECRET."
        remedy = " Sign an e-mail address in lower case." if "@" in user_id else ""
        raise RequestError(403, message + remedy, f"{prefix}user_token")


def _check_rate(call: Call, events: int) -> None:
    limit, client = call.worker.public_rate, client_address(call.scope, call.worker.settings.trusted_proxies)
    if seconds := limit.take(client, events):
        message = f"This address has sent over {limit.per_minute} events a minute. Send them again later."
        raise RequestError(429, message, headers={"retry-after": str(math.ceil(seconds))})


def _at_most(count: int, limit: int, field: str) -> None:
    if count > limit:
        raise RequestError(422, f"{field}: the public key allows at most {limit}. Send fewer.", field)
