"""Reads the public data sets. They are not ours to pass on, so the user gives a folder with these files:

ml-100k/         u.data, u.item, u.genre and u.user, as GroupLens publishes them
ml-1m/           ratings.dat.gz, movies.dat and users.dat, likewise
amazon-beauty/   sequences.txt, a line per user with their id and their items, oldest first;
                 items.csv, with item_id, title and category
ta-feng/         ta_feng_all_months_merged.csv.gz, the shop's export
"""

import csv
import gzip
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

Row = dict[str, Any]


class Dataset(NamedTuple):
    events: list[Row]  # user_id, item_id, and timestamp if there is a clock
    items: list[Row]
    users: list[Row]
    bought_again: bool = False


def _rows(path: Path, separator: str, *names: str) -> list[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="latin-1") as lines:
        return [dict(zip(names, line.strip().split(separator), strict=False)) for line in lines if line.strip()]


def _ratings(path: Path, separator: str) -> list[Row]:
    """Any rating counts as a choice."""
    rows = _rows(path, separator, "user", "item", "rating", "time")
    return [{"user_id": row["user"], "item_id": row["item"], "timestamp": int(row["time"])} for row in rows]


def _ml_100k(folder: Path) -> Dataset:
    genres = [row["name"] for row in _rows(folder / "u.genre", "|", "name")]
    films = [
        {"item_id": row["id"], "title": row["title"], "category": "|".join(g for g in genres if row[g] == "1")}
        for row in _rows(folder / "u.item", "|", "id", "title", "released", "on video", "address", *genres)
    ]
    users = _rows(folder / "u.user", "|", "user_id", "age", "gender", "occupation")
    return Dataset(_ratings(folder / "u.data", "\t"), films, users)


def _ml_1m(folder: Path) -> Dataset:
    films = _rows(folder / "movies.dat", "::", "item_id", "title", "category")
    users = _rows(folder / "users.dat", "::", "user_id", "gender", "age", "occupation")
    return Dataset(_ratings(folder / "ratings.dat.gz", "::"), films, users)


def _amazon_beauty(folder: Path) -> Dataset:
    sequences = map(str.split, (folder / "sequences.txt").read_text().splitlines())
    events = [{"user_id": user, "item_id": item} for user, *items in sequences for item in items]
    with (folder / "items.csv").open(encoding="utf-8", newline="") as file:
        return Dataset(events, list(csv.DictReader(file)), [])


def _ta_feng(folder: Path) -> Dataset:
    midnight = cache(lambda day: int(datetime.strptime(day, "%m/%d/%Y").replace(tzinfo=UTC).timestamp()))
    events, items, users = [], {}, {}
    with gzip.open(folder / "ta_feng_all_months_merged.csv.gz", "rt", encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            user, item = row["CUSTOMER_ID"], row["PRODUCT_ID"]
            events.append({"user_id": user, "item_id": item, "timestamp": midnight(row["TRANSACTION_DT"])})
            items.setdefault(item, {"item_id": item, "category": row["PRODUCT_SUBCLASS"][:4]})
            users.setdefault(user, {"user_id": user, "age_group": row["AGE_GROUP"], "area": row["PIN_CODE"]})
    return Dataset(events, list(items.values()), list(users.values()), bought_again=True)


READERS = {"amazon-beauty": _amazon_beauty, "ml-1m": _ml_1m, "ml-100k": _ml_100k, "ta-feng": _ta_feng}
