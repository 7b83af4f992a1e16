"""Who may call what: the keys, and the host names and origins that a browser may use."""

import hashlib
import hmac
import ipaddress
from collections.abc import Mapping
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import parse_qsl

from polyrec.core.settings import Settings
from polyrec.service.http.errors import RequestError


class Role(IntEnum):
    """From MONITOR on, each includes the ones before. PUBLIC has PUBLIC_ROUTES, within the bounds of public.py."""

    NONE = 0
    PUBLIC = 1
    MONITOR = 2
    READ = 3
    WRITE = 4
    ADMIN = 5


# A route that is missing here needs the admin key.
ROLES: dict[str, dict[str, Role]] = {
    "/": {"GET": Role.NONE},
    "/docs": {"GET": Role.NONE},
    "/openapi.json": {"GET": Role.NONE},
    "/static": {"GET": Role.NONE},
    "/polyrec.js": {"GET": Role.NONE},
    "/shop": {"GET": Role.NONE},
    "/health": {"GET": Role.NONE},
    "/ready": {"GET": Role.NONE},
    "/key": {"GET": Role.NONE},
    "/metrics": {"GET": Role.MONITOR},
    "/recommend": {"POST": Role.READ},
    "/recommend/batch": {"POST": Role.READ},
    "/similar": {"POST": Role.READ},
    "/trending": {"POST": Role.READ},
    "/rank": {"POST": Role.READ},
    "/interests": {"GET": Role.READ, "POST": Role.READ},
    "/explain": {"POST": Role.READ},
    "/placements": {"GET": Role.READ, "PUT": Role.WRITE, "DELETE": Role.WRITE},
    "/events": {"POST": Role.WRITE},
    "/events/segment": {"POST": Role.WRITE},
    "/items": {"GET": Role.READ, "PUT": Role.WRITE, "DELETE": Role.WRITE},
    "/items/search": {"GET": Role.READ},
    "/items/fields": {"GET": Role.READ},
    "/users": {"GET": Role.ADMIN, "PUT": Role.WRITE, "DELETE": Role.ADMIN},
    "/users/merge": {"POST": Role.WRITE},
    "/models": {"GET": Role.MONITOR},
    "/models/report": {"GET": Role.MONITOR},
    "/models/promote": {"POST": Role.ADMIN},
    "/models/rollback": {"POST": Role.ADMIN},
    "/stats": {"GET": Role.MONITOR},
    "/experiments": {"GET": Role.MONITOR, "POST": Role.ADMIN, "DELETE": Role.ADMIN},
}
PUBLIC_ROUTES = frozenset(
    {"/recommend", "/similar", "/trending", "/rank", "/recommend/batch", "/events", "/users/merge"}
)
FOLDERS = ("/static", "/shop")
OTHER_ROUTE = "other"
PROBES = ("/health", "/ready")
SCRIPT = "/polyrec.js"
KEY_PARAMETER = "key"  # for the public key alone: sendBeacon cannot set a header, and a header costs a preflight


def route_of(path: str) -> str:
    """One of a fixed set of names, so that callers can put nothing of their own into metrics or logs."""
    if path in ROLES:
        return path
    return next((folder for folder in FOLDERS if path.startswith(f"{folder}/")), OTHER_ROUTE)


def role_needed(method: str, route: str) -> Role:
    return ROLES.get(route, {}).get("GET" if method == "HEAD" else method, Role.ADMIN)


def configured_keys(settings: Settings) -> dict[Role, str]:
    """Weakest first."""
    keys = {role: getattr(settings, f"{role.name.lower()}_key") for role in Role if role}
    return {role: key.get_secret_value().strip() for role, key in keys.items() if key is not None}


class Guard:
    def __init__(self, settings: Settings) -> None:
        # Digests have one length, so that comparing them reveals nothing of a key's.
        digests = {role: hashlib.sha256(key.encode()).digest() for role, key in configured_keys(settings).items()}
        self._digests = dict(reversed(digests.items()))
        self._origins = [origin.lower().rstrip("/") for origin in settings.allowed_origins]
        self._hosts = ("localhost", "*.localhost", *map(_host_name, [settings.host, *settings.allowed_hosts]))

    def admit(self, method: str, route: str, headers: Mapping[bytes, bytes], query_string: bytes = b"") -> Role:
        """The caller's role. While no key is set, everyone who is admitted and shows no public key is an admin."""
        if query_string.startswith(b"key=") or b"&key=" in query_string:
            role = self._role_in_query(query_string)
        else:
            role = self._role_of(headers.get(b"authorization", b"")) if self._digests else Role.ADMIN
        is_public = role is Role.PUBLIC
        # Anyone can read the script and the public key, so it does not matter where they are used.
        if not (is_public and self._digests) and route != SCRIPT:
            self._check_host_and_origin(role, route, headers)
        if (is_public and method == "POST" and route in PUBLIC_ROUTES) or role is Role.ADMIN:
            return role
        if role < (needed := role_needed(method, route)):
            raise self._refusal(role, needed)
        return role

    def admit_preflight(self, route: str, headers: Mapping[bytes, bytes]) -> None:
        """It carries no key. The request that follows is checked in full."""
        if not (Role.PUBLIC in self._digests and route in PUBLIC_ROUTES):
            self._check_origin(route, headers)

    def _check_host_and_origin(self, role: Role, route: str, headers: Mapping[bytes, bytes]) -> None:
        if not _is_allowed_host(headers.get(b"host", b"localhost"), self._hosts) and route not in PROBES:
            # A page that points its own name at this address holds no key, so a program with one may use any name.
            is_program_with_key = self._digests and role and b"origin" not in headers
            if not is_program_with_key:
                remedy = f"Add it to POLYREC_ALLOWED_HOSTS{_or_the_public_key(route)}."
                raise RequestError(403, f"This host name is not allowed. {remedy}", "Host")
        if b"origin" in headers:
            self._check_origin(route, headers)

    def _check_origin(self, route: str, headers: Mapping[bytes, bytes]) -> None:
        origin = headers[b"origin"]
        is_own_page = origin.partition(b"://")[2].lower() == headers.get(b"host", b"localhost").lower()
        if not (is_own_page or "*" in self._origins or origin.decode("latin-1") in self._origins):
            remedy = f"Add it to POLYREC_ALLOWED_ORIGINS{_or_the_public_key(route)}."
            raise RequestError(403, f"This origin is not allowed. {remedy}", "Origin")

    def _role_in_query(self, query_string: bytes) -> Role:
        key = dict(parse_qsl(query_string.decode(errors="replace"))).get(KEY_PARAMETER, "")
        if self._digests and self._role_of(b"Bearer " + key.encode()) is not Role.PUBLIC:
            message = "key is not the value of POLYREC_PUBLIC_KEY. Send any other key as `Authorization: Bearer KEY`."
            raise RequestError(401, message, KEY_PARAMETER, {"www-authenticate": "Bearer"})
        return Role.PUBLIC

    def _role_of(self, authorization: bytes) -> Role:
        scheme, _, key = authorization.partition(b" ")
        if (key := key.strip()) and scheme.lower() == b"bearer":
            given = hashlib.sha256(key).digest()
            for role, digest in self._digests.items():
                if hmac.compare_digest(given, digest):
                    return role
        return Role.NONE

    def _refusal(self, role: Role, needed: Role) -> RequestError:
        enough = min((one for one in self._digests if one >= needed), default=needed)
        needs = enough.name.lower()
        remedy = f"Send the value of POLYREC_{enough.name}_KEY as `Authorization: Bearer KEY`."
        if role:
            message = f"The {role.name.lower()} key does not allow this. {remedy}"
            return RequestError(403, message, "Authorization", needs=needs)
        challenge = {"www-authenticate": "Bearer"}
        return RequestError(401, f"The key is missing or wrong. {remedy}", "Authorization", challenge, needs)


def _or_the_public_key(route: str) -> str:
    return ", or from a web page send the value of POLYREC_PUBLIC_KEY" if route in PUBLIC_ROUTES else ""


def _host_name(host: str) -> str:
    """Without the port, or the brackets of an IPv6 address."""
    return (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()


@lru_cache(maxsize=64)
def _is_allowed_host(header: bytes, patterns: tuple[str, ...]) -> bool:
    """Any numeric address passes, since only a name can be made to point at another's server."""
    name = _host_name(header.decode("latin-1"))
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return any(fnmatchcase(name, pattern) for pattern in patterns)
    return True
