"""Which client a request comes from, also through proxies."""

import functools
import logging
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from starlette.types import Scope

log = logging.getLogger(__name__)


def client_address(scope: Scope, trusted_proxies: Sequence[IPv4Network | IPv6Network]) -> str:
    """The nearest hop that is no trusted proxy; what a client says of earlier hops counts for nothing."""
    forwarded = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for").decode("latin-1")
    if forwarded and not trusted_proxies:
        _warn_of_proxy()
    for hop in (scope["client"][0], *reversed(forwarded.split(",") if forwarded else ())):
        address = _address(hop.strip())
        if address is None or not any(address in network for network in trusted_proxies):
            break
    # One subscriber has a whole /64 of IPv6.
    return address.packed[:8].hex() if isinstance(address, IPv6Address) else str(address)


def _address(hop: str) -> IPv4Address | IPv6Address | None:
    """Some proxies add the port."""
    host = hop[1:].partition("]")[0] if hop.startswith("[") else hop.partition(":")[0] if hop.count(":") == 1 else hop
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@functools.cache
def _warn_of_proxy() -> None:
    log.warning("Visitors seem to come through a proxy, and so share one rate limit. Set POLYREC_TRUSTED_PROXIES.")
