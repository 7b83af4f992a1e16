"""Reads the log into arrays."""

import time

import numpy as np

from polyrec.core.event_names import DISLIKE
from polyrec.core.home import Home
from polyrec.core.log.reading import open_log
from polyrec.core.settings import Settings
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.training.data.events import Histories, People

_MOST_TYPES = 100
_MOST_CONTEXTS = 100_000

_BUCKET = "coalesce(timestamp_ms, 0) // 3600000 AS hour, position // 100000 AS stretch"
_TABLES = f"""
CREATE TEMP TABLE newest AS
    SELECT hour, stretch FROM (SELECT {_BUCKET}, count(*) AS size FROM events GROUP BY ALL)
    QUALIFY sum(size) OVER (ORDER BY hour DESC, stretch DESC) - size < getvariable('most');
CREATE TEMP TABLE positive AS
    SELECT user_id, md5_number_lower(item_id) AS item, coalesce(type, '') AS type, context, position, timestamp_ms
    FROM (SELECT *, {_BUCKET} FROM events) SEMI JOIN newest USING (hour, stretch) ANTI JOIN weightless USING (type);
CREATE TEMP TABLE people AS
    SELECT user_id, (row_number() OVER (ORDER BY min(position)) - 1)::INT AS number
    FROM positive WHERE user_id IS NOT NULL GROUP BY user_id;
CREATE TEMP TABLE types AS
    SELECT type, (row_number() OVER (ORDER BY count(*) DESC, type))::USMALLINT AS number
    FROM positive WHERE type <> '' GROUP BY type ORDER BY number LIMIT {_MOST_TYPES};
CREATE TEMP TABLE contexts AS
    SELECT context, (row_number() OVER (ORDER BY count(*) DESC, context))::INT AS number
    FROM positive WHERE context IS NOT NULL GROUP BY context ORDER BY number LIMIT {_MOST_CONTEXTS};
"""
_EVENTS = """
SELECT coalesce(people.number, 2147483647) AS person, item, position,
       least(greatest(coalesce(timestamp_ms, 0) // 1000, 0), $now)::UINTEGER AS time,
       coalesce(types.number, 0)::USMALLINT AS type, coalesce(contexts.number, 0) AS context
FROM positive LEFT JOIN people USING (user_id) LEFT JOIN types USING (type) LEFT JOIN contexts USING (context)
ORDER BY person, time, position
"""
_ATTRIBUTES = "SELECT attributes FROM people LEFT JOIN users USING (user_id) ORDER BY number"


def load_events(home: Home, catalogue: Catalogue, settings: Settings) -> tuple[Histories, People]:
    """About the newest `max_training_events`. Those of weight 0, and of items that `catalogue` lacks, are left out."""
    event_weights = settings.event_weights
    with open_log(home) as log:
        weightless = [DISLIKE, *(name for name, weight in event_weights.items() if not weight)]
        log.execute("CREATE TEMP TABLE weightless AS SELECT unnest(?::VARCHAR[]) AS type", [weightless])
        log.execute(f"SET VARIABLE most = {settings.max_training_events}; {_TABLES}")
        rows = log.execute(_EVENTS, {"now": int(time.time())}).fetchnumpy()

        def column(query: str) -> list[str]:
            return [text or "" for (text,) in log.execute(query).fetchall()]

        type_names = ["", *column("SELECT type FROM types ORDER BY number")]
        contexts = ["", *column("SELECT context FROM contexts ORDER BY number")]
        attributes = column(_ATTRIBUTES)
    items = catalogue.rows_of(rows["item"])
    if (items < 0).any():
        rows, items = {name: values[items >= 0] for name, values in rows.items()}, items[items >= 0]
    type_weights = np.array([event_weights.get(name, 1.0) for name in type_names], np.float32)
    events = Histories(
        starts=np.searchsorted(rows["person"], np.arange(len(attributes) + 1)),
        items=items,
        products=catalogue.arrays.product_of[items],
        times=rows["time"],
        types=rows["type"],
        weights=type_weights[rows["type"]],
        contexts=rows["context"],
        positions=rows["position"],
        type_names=np.array(type_names),
    )
    return events, People([text.encode() for text in attributes], [text.encode() for text in contexts])
