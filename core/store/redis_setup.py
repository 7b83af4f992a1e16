"""What polyrec asks of a Redis server, and where in a cluster it puts its keys."""

import itertools
import logging
from functools import lru_cache
from typing import Any

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from polyrec.core.errors import UnsafeStoreError
from polyrec.core.home import Home
from polyrec.core.store.backend import PARTITIONS

ACL = (
    "~polyrec:* +info +ping +select +get +mget +set +del +unlink +scan +eval +hget +hmget +hset +zadd +zrange +zscore "
    "+xadd +xrange +xdel +command +cluster|slots +asking"
)
_SLOTS = REDIS_CLUSTER_HASH_SLOTS // PARTITIONS

logger = logging.getLogger(__name__)


def check_server(info: dict[str, Any], users_expire: bool) -> None:
    """A `volatile` policy evicts only keys that expire."""
    policy = info.get("maxmemory_policy", "")
    if policy.startswith("allkeys") or (policy.startswith("volatile") and users_expire):
        raise UnsafeStoreError(
            f"Redis has maxmemory-policy {policy}, under which it drops users in silence. Set it to noeviction."
        )
    if not info.get("aof_enabled", True):
        logger.warning("Redis may lose the last writes if it dies. Set `appendonly yes` and `appendfsync always`.")


def key_prefix(home: Home) -> bytes:
    return f"polyrec:{{{home.id}:".encode()


@lru_cache(maxsize=8)
def partition_prefixes(home: Home) -> list[bytes]:
    """Each ends in a hash tag that falls in a 64th of the slots of its own, so that equal masters get equal shares.

    Partition 0, the only one on a single server, stays where its plain tag falls.
    """
    plain = [key_prefix(home) + b"%d}:" % partition for partition in range(PARTITIONS)]
    if not home.even_partitions:
        return plain

    def salted(partition: int) -> bytes:
        middle = (key_slot(plain[0]) // _SLOTS + partition) % PARTITIONS * _SLOTS + _SLOTS // 2
        tags = (key_prefix(home) + b"%d:%d}:" % (partition, salt) for salt in itertools.count())
        return next(tag for tag in tags if abs(key_slot(tag) - middle) < _SLOTS // 8)

    return [plain[0], *map(salted, range(1, PARTITIONS))]
