"""The headers that let a page of another origin read a reply. The guard decides whether it is answered at all."""

from collections.abc import Mapping

Header = tuple[bytes, bytes]

_EXPOSED = (b"access-control-expose-headers", b"retry-after, x-request-id"), (b"vary", b"Origin")
_PREFLIGHT = (b"access-control-allow-methods", b"GET, POST, PUT, DELETE"), (b"access-control-max-age", b"7200")


def reply_headers(origin: bytes) -> tuple[Header, ...]:
    """Also for a refusal, which holds no secret and tells the page's author what to put right."""
    return (b"access-control-allow-origin", origin), *_EXPOSED


def preflight_headers(headers: Mapping[bytes, bytes]) -> tuple[Header, ...]:
    asked = headers.get(b"access-control-request-headers", b"authorization")
    return (b"access-control-allow-headers", asked), *_PREFLIGHT
