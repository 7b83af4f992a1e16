import asyncio

import pytest

from polyrec.service.http import bodies
from polyrec.service.http.errors import RequestError


def stalling():
    """Sends a first part, and then nothing."""
    parts = asyncio.Queue()
    parts.put_nowait({"type": "http.request", "body": b"{", "more_body": True})
    return parts.get


def test_a_stalled_body_gets_a_408_and_gives_its_room_back(monkeypatch):
    for name, value in {"MAX_BODY_SECONDS": 0.02, "SWEEP_SECONDS": 0.005, "MAX_BYTES_IN_PROGRESS": 1}.items():
        monkeypatch.setattr(bodies, name, value)

    async def twice():
        reader = bodies.BodyReader()
        for _ in range(2):
            with pytest.raises(RequestError) as refusal:
                await reader.read(stalling(), 2, 100)
            assert refusal.value.status == 408

    asyncio.run(asyncio.wait_for(twice(), 60))


def test_a_shutdown_is_not_taken_for_a_slow_body():
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(bodies.BodyReader().read(stalling(), 2, 100), 0.01))
