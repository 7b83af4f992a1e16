"""When two user ids are one: an e-mail address is the same id in any letter case. Other ids are taken as they are."""

import re

_EMAIL = r"[^@ ]+@[^@ ]+\.[^@ ]+"
_is_email = re.compile(_EMAIL).fullmatch


def canonical_user_id(user_id: str) -> str:
    if "@" not in user_id or not _is_email(user_id):
        return user_id
    # Letter by letter, as DuckDB does it: Python alone would lengthen İ, and treat a final Σ apart.
    return user_id.lower() if user_id.isascii() else "".join(letter.lower()[0] for letter in user_id)


def canonical_user_id_sql(user_id: str) -> str:
    """The same for DuckDB, where `user_id` is an expression."""
    is_email = f"contains({user_id}, '@') AND regexp_full_match({user_id}, '{_EMAIL}')"
    return f"CASE WHEN {is_email} THEN lower({user_id}) ELSE {user_id} END"
