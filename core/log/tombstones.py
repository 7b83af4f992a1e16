"""Who was erased, kept as keyed hashes so that the home no longer holds their ids."""

from __future__ import annotations

import json
import secrets
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from polyrec.core.home import read_versioned, write_atomically
from polyrec.core.log.manifest import FORMAT
from polyrec.core.user_ids import canonical_user_id

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TOMBSTONES = "tombstones.json"
_DIGEST_SQL = "sha256(secret || user_id)"

# secret -> digest -> the time in milliseconds up to which the user's events are erased.
# A home has one secret, and gains another when it restores the backup of another home.
Tombstones = dict[str, dict[str, int]]


def read_tombstones(log_dir: Path) -> Tombstones:
    return read_versioned(log_dir / TOMBSTONES, FORMAT)["erased"] if (log_dir / TOMBSTONES).exists() else {}


def add_tombstones(log_dir: Path, added: Tombstones) -> None:
    tombstones = read_tombstones(log_dir)
    for secret, digests in added.items():
        kept = tombstones.setdefault(secret, {})
        kept |= {digest: max(until, kept.get(digest, 0)) for digest, until in digests.items()}
    write_atomically(log_dir / TOMBSTONES, json.dumps({"format": FORMAT, "erased": tombstones}).encode())


def record_erasure(log_dir: Path, user_ids: Sequence[str], until_ms: int) -> None:
    """A second erasure always gets a later time, by which a restore tells it from the first."""
    secret, earlier = next(iter(read_tombstones(log_dir).items()), (secrets.token_hex(16), {}))
    digests = [_digest(secret, user_id) for user_id in user_ids]
    add_tombstones(log_dir, {secret: {digest: max(until_ms, earlier.get(digest, 0) + 1) for digest in digests}})


def erased_until_ms(tombstones: Tombstones, user_id: str) -> int:
    """0 for a user without a tombstone."""
    spellings = {user_id, canonical_user_id(user_id)}
    found = (digests.get(_digest(secret, id), 0) for secret, digests in tombstones.items() for id in spellings)
    return max(found, default=0)


def find_erased(connection: DuckDBPyConnection, tombstones: Tombstones, rows: str) -> None:
    """The table `erased_users(user_id, until_ms)`: those of the users in `rows` who have a tombstone."""
    connection.execute("CREATE OR REPLACE TEMP TABLE erased_users (user_id VARCHAR, until_ms BIGINT)")
    if not tombstones:
        return
    connection.execute(
        f"""INSERT INTO erased_users
        WITH erased AS (SELECT key AS digest, value::BIGINT AS until_ms FROM json_each($digests))
        SELECT user_id, max(until_ms) FROM (SELECT DISTINCT user_id FROM {rows})
        CROSS JOIN (SELECT unnest($secrets) AS secret) JOIN erased ON digest = {_DIGEST_SQL} GROUP BY user_id""",
        {
            "secrets": list(tombstones),
            "digests": json.dumps({key: until for digests in tombstones.values() for key, until in digests.items()}),
        },
    )


def _digest(secret: str, user_id: str) -> str:
    """What _DIGEST_SQL gives."""
    return sha256((secret + user_id).encode()).hexdigest()
