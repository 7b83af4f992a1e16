"""Each user's list, as rows of a table."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import orjson
import pyarrow as pa
from pydantic import ValidationError

from polyrec.commands.mailings.output import SCORE_DIGITS, Output
from polyrec.commands.mailings.workers import Job, LiveModel
from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home
from polyrec.core.placements import Placements
from polyrec.core.placements_file import read_placements
from polyrec.core.progress import say
from polyrec.core.schema.batch import BatchEntry
from polyrec.pipeline.query import Query
from polyrec.service.http.errors import RequestError
from polyrec.service.http.field_checks import check_request

_FLAGS = {"n": "--n", "lambda": "--lambda", "user_id": "--user"}

ListsTable = tuple[pa.Table, list[str]]  # with warnings


def lists_job(
    home: Home, out: Output, n: int | None, diversity: float | None, placement: str | None, options: str
) -> Job[ListsTable]:
    """The lists that POST /recommend would give, under the saved rules that are in force now."""
    entry, placements = _read_request(n, diversity, options), Placements(read_placements(home))
    if placement is not None and placement not in placements:
        raise PolyrecError(f"No placement is saved as {placement}. Choose from: {', '.join(sorted(placements))}.")
    resolved = placements[placement or entry.placement or entry.route].resolve(entry)
    query = Query(resolved.n, resolved.diversity, resolved.options, rules=resolved.schedule.in_force(time.time()))
    return partial(_Tabulator, entry, query, out)


def saying_warnings(tables: Iterator[ListsTable]) -> Iterator[pa.Table]:
    said: set[str] = set()
    for table, warnings in tables:
        for warning in sorted(set(warnings) - said):
            say(f"Warning: {warning}")
            said.add(warning)
        yield table


def _read_request(n: int | None, diversity: float | None, options: str) -> BatchEntry:
    try:
        body = orjson.loads(options)
        entry = BatchEntry.model_validate(body | {"n": n, "lambda": diversity})
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0]) if problem["loc"] else "the request"
        raise PolyrecError(f"Correct {_FLAGS.get(field, f'{field} in --options')}: {problem['msg']}.") from None
    except (orjson.JSONDecodeError, TypeError):
        raise PolyrecError('--options takes a JSON object, such as \'{"filter": {"brand": "Acme"}}\'.') from None
    if misplaced := body.keys() & _FLAGS:
        raise PolyrecError(f"Take {min(misplaced)} out of --options, and give it as {_FLAGS[min(misplaced)]}.")
    if entry.route != "recommend":
        raise PolyrecError("Take route out of --options. A mailing holds the lists of POST /recommend.")
    return entry


class _Tabulator:
    def __init__(self, entry: BatchEntry, query: Query, out: Output, model: LiveModel) -> None:
        self._query, self._out, self._model, self._catalogue = query, out, model, model.recommender.catalogue
        try:
            self._warnings = check_request(self._catalogue.field_names, query.options, entry)
        except RequestError as error:
            raise PolyrecError(f"Correct --options. {error}") from None
        fields = dict.fromkeys(("item_id", "title", "category", *query.options.fields))
        self._fields = [field for field in fields if field not in ("user_id", "rank", "score")]
        # Reading an item's record costs more than listing it, so each is read once.
        self._cells = np.empty((len(self._fields), self._catalogue.item_count), object)
        self._is_read = np.zeros(self._catalogue.item_count, np.bool_)

    def __call__(self, users: list[str]) -> ListsTable:
        lists = [(result.items, result.scores) for result in self._model.results(self._query, users)]
        items = np.concatenate([np.zeros(0, np.int32), *(items for items, _ in lists)])
        scores = np.concatenate([np.zeros(0), *(scores for _, scores in lists)])
        owners = np.repeat(np.arange(len(users)), [len(items) for items, _ in lists])
        distinct, places = np.unique(items, return_inverse=True)
        self._read_cells(distinct[~self._is_read[distinct]])
        columns = {
            "user_id": pa.array(map(self._out.cell, users), pa.string()).take(owners),
            "rank": np.arange(len(owners)) - np.searchsorted(owners, owners) + 1,
            **{
                self._out.cell(field): pa.array(cells[distinct], pa.string()).take(places)
                for field, cells in zip(self._fields, self._cells, strict=True)
            },
            "score": scores.round(SCORE_DIGITS),
        }
        return pa.table(columns), self._warnings

    def _read_cells(self, rows: np.ndarray) -> None:
        records, cell = list(self._catalogue.records(rows.tolist())), self._out.cell
        for field, cells in zip(self._fields, self._cells, strict=True):
            cells[rows] = [cell(record.get(field)) for record in records]
        self._is_read[rows] = True
