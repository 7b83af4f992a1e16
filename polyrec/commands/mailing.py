"""Writes many users' lists to a file."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from pydantic import ValidationError

from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home, replacing
from polyrec.core.log.reading import open_log
from polyrec.core.registry import Registry
from polyrec.core.schema.batch import BatchEntry
from polyrec.core.settings import Settings
from polyrec.core.spreadsheet import as_text_cell
from polyrec.core.store.store import Store, open_store
from polyrec.core.syncing.sync import sync
from polyrec.core.trends import read_trends, write_trends
from polyrec.pipeline.catalogue.fields import shown
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.events import places_in_runs

_PASS_USERS = 32  # more would not stay in the processor's cache
_TABLE_ROWS = 2_000_000  # the more, the less often a popular item's record is read
_FLAGS = {"n": "--n", "lambda": "--lambda", "user_id": "--user"}
_WRITERS = {".csv": pyarrow.csv.CSVWriter, ".parquet": pyarrow.parquet.ParquetWriter}
# The owners that events without a user were given are nobody to write to.
_KNOWN_USERS = """
    SELECT user_id FROM (SELECT user_id FROM events UNION SELECT user_id FROM users)
    WHERE NOT (user_id LIKE 'session:%' OR user_id LIKE 'order:%') ORDER BY user_id"""


def mailing_query(n: int, diversity: float | None, options: str) -> Query:
    try:
        body = orjson.loads(options)
        entry = BatchEntry.model_validate(body | {"n": n, "lambda": diversity})
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0])
        raise PolyrecError(f"Correct {_FLAGS.get(field, f'{field} in --options')}: {problem['msg']}.") from None
    except (orjson.JSONDecodeError, TypeError):
        raise PolyrecError('--options takes a JSON object, such as \'{"filter": {"brand": "Acme"}}\'.') from None
    if misplaced := body.keys() & _FLAGS:
        raise PolyrecError(f"Take {min(misplaced)} out of --options, and give it as {_FLAGS[min(misplaced)]}.")
    return Query(entry.n, entry.diversity, entry)


def read_user_ids(path: Path) -> list[str]:
    try:
        return [user_id for line in path.read_text(encoding="utf-8-sig").splitlines() if (user_id := line.strip())]
    except UnicodeDecodeError:
        raise PolyrecError(f"{path} is not UTF-8 text. Save it as UTF-8, with a user id on each line.") from None


def write_lists(home: Home, settings: Settings, query: Query, user_ids: Sequence[str] | None, out: Path) -> int:
    """Returns the number of users. The file appears whole or not at all."""
    if (kind := out.suffix.lower()) not in _WRITERS or not out.parent.is_dir():
        raise PolyrecError(f"Cannot write {out}. Name a .csv or .parquet file in a folder that exists.")
    recommender = Recommender(Registry(home).path_or_live())
    with open_store(home, settings) as store, replacing(out) as temporary:
        sync(home, store)
        recommender.apply_changes(store.items_since(recommender.catalogue.revision))
        write_trends(home)  # only a running server keeps them current
        recommender.set_trends(read_trends(home))
        if user_ids is None:
            with open_log(home) as log:
                user_ids = log.execute(_KNOWN_USERS).fetchnumpy()["user_id"].tolist()
        users, at_once = list(dict.fromkeys(user_ids)), _TABLE_ROWS // query.n
        tables = (
            _table(recommender, store, query, users[first : first + at_once], for_spreadsheets=kind == ".csv")
            for first in range(0, max(len(users), 1), at_once)
        )
        first_table = next(tables)
        with _WRITERS[kind](str(temporary), first_table.schema) as writer:
            for table in itertools.chain([first_table], tables):
                writer.write_table(table)
    return len(users)


def _lists(
    recommender: Recommender, store: Store, query: Query, users: list[str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each user's item rows and scores."""
    for first in range(0, len(users), _PASS_USERS):
        states, _ = store.read(users[first : first + _PASS_USERS])
        lists = {
            member: (outcome.candidates.items[chosen], outcome.scores[chosen])
            for members, outcome in recommender.outcomes([query] * len(states), states)
            for member, chosen in zip(members, outcome.chosen, strict=True)
        }
        yield from (lists[member] for member in range(len(states)))


def _table(recommender: Recommender, store: Store, query: Query, users: list[str], for_spreadsheets: bool) -> pa.Table:
    def texts(values: Sequence[str | None]) -> pa.Array:
        return pa.array(
            [value and as_text_cell(value) for value in values] if for_spreadsheets else values, pa.string()
        )

    lists = list(_lists(recommender, store, query, users))
    owners = np.repeat(np.arange(len(users)), [len(items) for items, _ in lists])
    rows, places = np.unique(
        np.concatenate([np.zeros(0, np.int32), *(items for items, _ in lists)]), return_inverse=True
    )
    scores = np.concatenate([np.zeros(0), *(scores for _, scores in lists)]).round(4)
    columns = {
        "user_id": texts(users).take(owners),
        "rank": places_in_runs(owners) + 1,
    }
    records = list(recommender.catalogue.records(rows.tolist()))
    for field in ("item_id", "title", "category", *query.options.fields):
        columns.setdefault(field, texts([shown(record.get(field)) for record in records]).take(places))
    return pa.table(columns | {"score": scores})
