"""Who may call what: the three keys, and the host names and origins that a browser may use."""

import hashlib
import hmac
import ipaddress
from collections.abc import Mapping
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache

from polyrec.core.settings import Settings
from polyrec.service.http.errors import RequestError


class Role(IntEnum):
    """Each includes the ones before."""

    NONE = 0
    READ = 1
    WRITE = 2
    ADMIN = 3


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
    "/metrics": {"GET": Role.READ},
    "/recommend": {"POST": Role.READ},
    "/recommend/batch": {"POST": Role.READ},
    "/similar": {"POST": Role.READ},
    "/trending": {"POST": Role.READ},
    "/rank": {"POST": Role.READ},
    "/interests": {"GET": Role.READ, "POST": Role.READ},
    "/explain": {"POST": Role.READ},
    "/events": {"POST": Role.WRITE},
    "/items": {"GET": Role.READ, "PUT": Role.WRITE, "DELETE": Role.WRITE},
    "/items/search": {"GET": Role.READ},
    "/users": {"GET": Role.ADMIN, "PUT": Role.WRITE, "DELETE": Role.ADMIN},
    "/users/merge": {"POST": Role.WRITE},
    "/models": {"GET": Role.READ},
    "/models/report": {"GET": Role.READ},
    "/models/promote": {"POST": Role.ADMIN},
    "/models/rollback": {"POST": Role.ADMIN},
    "/stats": {"GET": Role.READ},
    "/experiments": {"GET": Role.READ, "POST": Role.ADMIN, "DELETE": Role.ADMIN},
}
OTHER_ROUTE = "other"
PROBES = ("/health", "/ready")


def route_of(path: str) -> str:
    """One of a fixed set of names, so that callers can put nothing of their own into metrics or logs."""
    if path in ROLES:
        return path
    return next((folder for folder in ("/static", "/shop") if path.startswith(f"{folder}/")), OTHER_ROUTE)


def role_needed(method: str, route: str) -> Role:
    return ROLES.get(route, {}).get("GET" if method == "HEAD" else method, Role.ADMIN)


def configured_keys(settings: Settings) -> dict[Role, str]:
    keys = {Role.READ: settings.read_key, Role.WRITE: settings.write_key, Role.ADMIN: settings.admin_key}
    return {role: key.get_secret_value().strip() for role, key in keys.items() if key is not None}


def allowed_origins(settings: Settings) -> list[str]:
    return [origin.lower().rstrip("/") for origin in settings.allowed_origins]


class Guard:
    def __init__(self, settings: Settings) -> None:
        # Digests have one length, so that comparing them reveals nothing of a key's.
        self._digests = {role: hashlib.sha256(key.encode()).digest() for role, key in configured_keys(settings).items()}
        self._origins = allowed_origins(settings)
        self._hosts = ("localhost", "*.localhost", *map(_host_name, [settings.host, *settings.allowed_hosts]))

    def admit(self, method: str, route: str, headers: Mapping[bytes, bytes]) -> Role:
        """The caller's role. While no key is set, everyone who is admitted is an administrator."""
        role = self._role_of(headers.get(b"authorization", b"")) if self._digests else Role.ADMIN
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        if not _is_allowed_host(host, self._hosts) and route not in PROBES:
            # A page that points its own name at this address holds no key, so a program with one may use any name.
            is_program_with_key = self._digests and role and origin is None
            if not is_program_with_key:
                raise RequestError(403, "This host name is not allowed. Add it to POLYREC_ALLOWED_HOSTS.", "Host")
        if origin is not None and not self._is_allowed_origin(origin, host):
            raise RequestError(403, "This origin is not allowed. Add it to POLYREC_ALLOWED_ORIGINS.", "Origin")
        if role < Role.ADMIN and role < (needed := role_needed(method, route)):
            raise _refusal(role, needed)
        return role

    def _role_of(self, authorization: bytes) -> Role:
        scheme, _, key = authorization.partition(b" ")
        key, role = key.strip(), Role.NONE
        if key and scheme.lower() == b"bearer":
            given = hashlib.sha256(key).digest()
            for candidate, digest in self._digests.items():
                if hmac.compare_digest(given, digest):
                    role = candidate
        return role

    def _is_allowed_origin(self, origin: bytes, host: bytes) -> bool:
        is_own_page = origin.partition(b"://")[2].lower() == host.lower()
        return is_own_page or "*" in self._origins or origin.decode("latin-1") in self._origins


def _refusal(role: Role, needed: Role) -> RequestError:
    remedy = f"Send the value of POLYREC_{needed.name}_KEY as `Authorization: Bearer KEY`."
    if role:
        return RequestError(403, f"The {role.name.lower()} key does not allow this. {remedy}", "Authorization")
    return RequestError(401, f"The key is missing or wrong. {remedy}", "Authorization", {"www-authenticate": "Bearer"})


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
