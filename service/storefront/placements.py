"""The placements that the storefront's pages name."""

from typing import Any

from polyrec.core.schema.placements import Placement

_DEFAULTS: dict[str, dict[str, Any]] = {
    "shop-home": {"n": 6, "include_seen": False},
    "shop-trending": {"n": 6, "max_per": {"category": 1}},
    "shop-seen": {"n": 6, "only_seen": True},
    "shop-alternatives": {"n": 6, "kind": "alike"},
    "shop-together": {"n": 6, "kind": "together"},
    "shop-basket": {"n": 6, "kind": "together"},
}
PLACEMENTS = [
    Placement.model_validate({"name": name, "public": True, "defaults": {**given, "fields": ["price"]}, "revision": 0})
    for name, given in _DEFAULTS.items()
]
