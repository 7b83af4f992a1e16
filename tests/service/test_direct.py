import pytest
from fastapi import APIRouter, Depends, FastAPI

from polyrec.core.schema.writes import MergeBody
from polyrec.service.http.call import ThisCall
from polyrec.service.http.direct import direct, direct_routes


@pytest.mark.parametrize("level", ["route", "router", "inclusion", "app"])
def test_a_route_with_dependencies_cannot_bypass_them(level):
    def at(where):
        return {"dependencies": [Depends(lambda: None)] if where == level else []}

    api, router = FastAPI(**at("app")), APIRouter(**at("router"))

    @router.post("/guarded", **at("route"))
    @direct
    async def guarded(call: ThisCall, body: MergeBody): ...

    api.include_router(router, **at("inclusion"))
    with pytest.raises(TypeError, match="/guarded has dependencies"):
        direct_routes(api)


def test_only_a_route_that_asks_is_direct():
    api = FastAPI()

    @api.post("/usual")
    async def usual(call: ThisCall, body: MergeBody): ...

    @api.post("/quick")
    @direct
    async def quick(call: ThisCall, body: MergeBody): ...

    assert list(direct_routes(api)) == [("POST", "/quick")]
