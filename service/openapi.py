"""The OpenAPI schema: what FastAPI derives, with each route's key and a body that works as it stands in /docs."""

from typing import Any

from fastapi import FastAPI

from polyrec.service.http.access import PUBLIC_ROUTES, Role, role_needed

_LIST = {"max_per": {"category": 3}, "explain": True}
_ITEMS = {"item_ids": ["p0001", "p0002"]}
BODIES: dict[str, Any] = {
    "/recommend": _LIST,
    "/trending": _LIST,
    "/explain": _LIST,
    "/similar": _ITEMS,
    "/rank": _ITEMS,
    "/interests": {"history": ["p0001", "p0002"]},
    "/recommend/batch": {"requests": [{"user_id": "u1", "n": 3}, {"route": "trending", "n": 3}], "distinct": True},
    "/placements": {
        "name": "example",
        "defaults": {"n": 12, "include_seen": False},
        "rules": [{"name": "no fees", "hide": {"item_id": ["delivery-fee"]}}],
    },
    "/events": {"events": [{"user_id": "example", "item_id": "p0001", "type": "view"}]},
    "/events/segment": {"event": "Product Viewed", "userId": "example", "properties": {"product_id": "p0001"}},
    "/items": {"items": [{"item_id": "example", "title": "An example", "price": 9.5, "available": False}]},
    "/users": {"users": [{"user_id": "example", "area": "city"}]},
    "/users/merge": {"from": "example-visitor", "into": "example"},
}


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in schema["paths"].items():
            for method, operation in operations.items():
                if (role := role_needed(method.upper(), path)) > Role.NONE:
                    operation |= {"security": [{"key": []}], "x-key": role.name.lower()}
                    operation["x-public-key"] = path in PUBLIC_ROUTES
                if "requestBody" in operation and path in BODIES:
                    operation["requestBody"]["content"]["application/json"]["example"] = BODIES[path]
        return schema
