"""The encoders by name. Their classes load on demand, so that a name can be checked without importing torch."""

from pkgutil import resolve_name
from typing import Any

ENCODERS = {
    "causal": "causal:Causal",
    "comirec-sa": "comirec:SelfAttentive",
    "comirec-dr": "comirec:DynamicRouting",
    "mgnm": "mgnm:Mgnm",
}


def encoder_class(name: str) -> Any:
    return resolve_name(f"{__package__}.{ENCODERS[name]}")
