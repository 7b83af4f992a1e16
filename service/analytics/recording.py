"""Turns the lists that a worker has served into one file."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import pyarrow as pa

from polyrec.core.home import Home
from polyrec.core.impressions.files import INCOMING, SCHEMA, Label, write_lists
from polyrec.core.impressions.keys import fingerprints, user_keys
from polyrec.core.impressions.retention import without_erased
from polyrec.service.analytics.assignment import Assignment

# Placement, model version, strategy, degraded and assignment.
Kind = tuple[str, str, str, bool, Assignment | None]
# Time in seconds, request id, user id, seconds taken, item keys and kind. A plain tuple is the cheapest thing to make.
Served = tuple[float, str, str, float, bytes, Kind]


def write_served(home: Home, served: Sequence[Served]) -> None:
    write_lists(home, INCOMING, without_erased(home, as_table(home, served)))


def as_table(home: Home, served: Sequence[Served]) -> pa.Table:
    times, requests, users, seconds, keys, kinds = (list(map(itemgetter(field), served)) for field in range(6))
    known: dict[Kind, int] = {}
    codes = np.array([known.setdefault(kind, len(known)) for kind in kinds], np.int32)
    offsets = np.cumsum([0, *map(len, keys)]) // 8
    low_halves = np.frombuffer(b"".join(keys), np.uint64).astype(np.uint32)
    columns = [
        (np.array(times) * 1000).astype(np.int64),
        user_keys(home, users),
        fingerprints(requests),
        np.array(seconds, np.float32),
        pa.DictionaryArray.from_arrays(codes, [_label(kind).encode() for kind in known]),
        pa.ListArray.from_arrays(offsets.astype(np.int32), low_halves),
    ]
    return pa.table(columns, schema=SCHEMA)


def _label(kind: Kind) -> Label:
    label, assignment = Label(*kind[:4]), kind[4]
    if assignment is None:
        return label
    return label._replace(
        experiment=assignment.experiment,
        variant=assignment.variant,
        arm=assignment.arm,
        holdout=assignment.holdout,
        overridden=assignment.overridden,
    )
