"""Whom a mailing is for."""

from pathlib import Path

from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home
from polyrec.core.log.reading import open_log
from polyrec.core.settings import Settings
from polyrec.core.store.store import open_store
from polyrec.core.syncing.sync import sync

# The owners that events without a user were given are nobody to write to.
_KNOWN_USERS = """
    SELECT user_id FROM (SELECT user_id FROM events UNION SELECT user_id FROM users)
    WHERE NOT (user_id LIKE 'session:%' OR user_id LIKE 'order:%') ORDER BY user_id"""


def recipients(home: Home, settings: Settings, named: list[str] | None, file: Path | None) -> list[str]:
    """Those named and those in the file, or else every known user. It first brings the log and the store in step."""
    if file:
        named = [*(named or []), *_read_user_ids(file)]
    with open_store(home, settings) as store:
        sync(home, store)
    if named is not None:
        return list(dict.fromkeys(named))
    with open_log(home) as log:
        return log.execute(_KNOWN_USERS).fetchnumpy()["user_id"].tolist()


def _read_user_ids(path: Path) -> list[str]:
    try:
        return [user_id for line in path.read_text(encoding="utf-8-sig").splitlines() if (user_id := line.strip())]
    except UnicodeDecodeError:
        raise PolyrecError(f"{path} is not UTF-8 text. Save it as UTF-8, with a user id on each line.") from None
