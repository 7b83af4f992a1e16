"""The 64-bit numbers that stand for ids in impressions. 0 stands for a missing id."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from polyrec.core.home import Home
from polyrec.core.impressions.runs import places_in

_MISSING = bytes(8)
_SIEVE_BITS = 22


def fingerprints(ids: Iterable[str | None]) -> np.ndarray:
    """Plain hashes, for ids that nobody can guess."""
    return np.frombuffer(b"".join([blake2b(id_.encode()).digest()[:8] if id_ else _MISSING for id_ in ids]), np.uint64)


def user_keys(home: Home, user_ids: Iterable[str | None]) -> np.ndarray:
    """Without the home's secret, guessing ids tells nothing of whose lists these are."""
    return keyed(home, fingerprints(user_ids))


def keyed(home: Home, hashes: np.ndarray) -> np.ndarray:
    """The key goes on the fingerprint, and not on the id, because format 1 stored only fingerprints."""
    distinct, places = np.unique(hashes, return_inverse=True)
    prefix = blake2b(home.secret()).digest()  # BLAKE2 needs no HMAC: a secret prefix makes it a keyed hash
    digests = b"".join([blake2b(prefix + one).digest()[:8] for one in distinct.view("V8").tolist()])
    return np.where(distinct == 0, distinct, np.frombuffer(digests, np.uint64))[places]


class KeySet:
    """Finds a few keys among millions, at about the speed of reading them."""

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = np.unique(keys[keys != 0])
        self._sieve = np.zeros(1 << _SIEVE_BITS, bool)
        self._sieve[self._slots(self._keys)] = True

    def rows_in(self, column: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(self._sieve.take(self._slots(column)))
        return rows[places_in(self._keys, column[rows]) >= 0]

    def has(self, column: np.ndarray) -> np.ndarray:
        found = np.zeros(len(column), bool)
        found[self.rows_in(column)] = True
        return found

    @staticmethod
    def _slots(keys: np.ndarray) -> np.ndarray:
        return keys.view(f"i{keys.itemsize}") & ((1 << _SIEVE_BITS) - 1)
