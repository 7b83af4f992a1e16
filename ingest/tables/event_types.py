"""The type of each row of events: its own, else the one given for the file, else what its rating or order implies."""

from polyrec.core.event_names import (
    DISLIKE,
    DISLIKED_UP_TO,
    LIKED_FROM,
    PURCHASE,
    RATING_NAMES,
    bare_name,
    canonical_type,
    canonical_type_sql,
)
from polyrec.ingest.columns.names import SOME_TOTAL
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, literal, one_of
from polyrec.ingest.values.numbers import number_column

RATING_SCALES = (1, 5, 10, 100)
MAX_LISTED_NAMES = 200
# People dislike little of what they choose, while most counts are small beside the highest.
MAX_DISLIKED_SHARE, ENOUGH_RATINGS = 0.7, 5


def type_column(rows: Rows, order: str) -> str:
    column = rows.column("type")
    listed = f"SELECT DISTINCT {column} FROM {rows.name} WHERE {column} IS NOT NULL LIMIT {MAX_LISTED_NAMES}"
    names = [name for (name,) in rows.connection.execute(listed).fetchall()]
    # Comparing with the few names that occur is much faster than looking up each row's.
    known = "".join(f"WHEN {column} = {literal(name)} THEN {literal(canonical_type(name) or '')} " for name in names)
    stated = f"CASE {known} ELSE {canonical_type_sql(column)} END" if names else column
    if given := canonical_type(rows.options.event_type):
        return f"coalesce({stated}, {literal(given)})"
    purchase = f"CASE WHEN {order} IS NOT NULL THEN '{PURCHASE}' END"
    rating_names = [name for name in names if bare_name(name) in RATING_NAMES]
    is_rating = one_of(column, rating_names) if rating_names else "false"
    if "rating" in rows.fields:
        opinion = _opinion(rows, "rating", f"{column} IS NULL OR {is_rating}")
        otherwise = f"coalesce({stated}, {opinion}, {purchase})"
    elif rating_names and (value := next((name for name in ("value", SOME_TOTAL) if name in rows.fields), None)):
        opinion, otherwise = _opinion(rows, value, is_rating), f"coalesce({stated}, {purchase})"
    else:
        return f"coalesce({stated}, {purchase})"
    return f"CASE WHEN {is_rating} THEN coalesce({opinion}, 'view') ELSE {otherwise} END"


def _opinion(rows: Rows, name: str, rated: str) -> str:
    rating = number_column(rows, name)
    # A high quantile, since one mistyped rating must not change what all the others mean.
    highest = fetch_row(rows.connection, f"SELECT quantile_disc({rating}, 0.99) FROM {rows.name} WHERE {rated}")[0] or 0
    scale = rows.options.rating_scale or next((top for top in RATING_SCALES if highest <= top), highest)
    liked, disliked = round(scale * LIKED_FROM, 9), round(scale * DISLIKED_UP_TO, 9)
    count, low = fetch_row(
        rows.connection,
        f"SELECT count(*), count_if({rating} <= {disliked}) FROM {rows.name} WHERE ({rated}) AND {rating} > 0",
    )
    if not rows.options.rating_scale and scale > 1 and count >= ENOUGH_RATINGS and low > count * MAX_DISLIKED_SHARE:
        rows.readings[name] = "counts, each of which is one view"
        rows.notes.append(
            f"warning: as ratings out of {scale:g}, {low / count:.0%} of {rows.heading(name)} would be dislikes, so "
            f"they are read as counts. If they are ratings, say so with --rating-scale {scale:g}"
        )
        return f"CASE WHEN {rating} IS NOT NULL THEN 'view' END"
    rows.readings[name] = f"rating out of {scale:g}: like from {liked:g}, dislike up to {disliked:g}, view between"
    # On a scale of stars, 0 stands for no rating; on one of 0 and 1, it is a no.
    unrated = f"WHEN {rating} = 0 THEN 'view'" if scale > 1 else ""
    return f"""CASE WHEN {rating} >= {liked} THEN 'like' WHEN {rating} > {disliked} THEN 'view' {unrated}
        WHEN {rating} <= {disliked} THEN '{DISLIKE}' END"""
