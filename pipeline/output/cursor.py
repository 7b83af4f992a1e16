"""A cursor is the high halves of the keys of the items served so far, so any worker can continue from it."""

import base64

import numpy as np

from polyrec.core.schema.lists import CURSOR_BYTES_PER_ITEM, MAX_PAGED_ITEMS


def served_before(cursor: str) -> np.ndarray:
    return np.frombuffer(base64.urlsafe_b64decode(cursor), "<u4")


def next_cursor(cursor: str | None, keys: bytes) -> str | None:
    page = memoryview(keys).cast("I")[1::2].tobytes()
    served = base64.urlsafe_b64decode(cursor) + page if cursor else page
    if len(served) >= MAX_PAGED_ITEMS * CURSOR_BYTES_PER_ITEM:
        return None
    return base64.urlsafe_b64encode(served).decode()
