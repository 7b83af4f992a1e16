import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from polyrec.cli import build_parser, main
from polyrec.commands.import_ import import_options
from polyrec.core.event_names import EVENT_WEIGHTS
from polyrec.core.home import Home
from polyrec.core.log.reading import open_log
from polyrec.core.patches import patched_item
from polyrec.core.records import MARKS
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.ingest.staging import staged_tables

HOME = Path("polyrec-home")


@dataclass
class Read:
    events: list  # (user_id, item_id, timestamp_ms, type) in file order
    identities: list
    contexts: list
    values: list
    items: dict  # as a new home would store them
    users: dict
    summary: str
    skipped_rows: str

    @property
    def data(self):
        return self.events, self.identities, self.items, self.users


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pytest.fixture
def read():
    """Stages what the flags name. Keywords give a table's CSV text, as in read(events="...")."""

    def read(*flags, **texts):
        words = command_words(flags, texts)
        with staged_tables(import_options(build_parser().parse_args(["import", *words])), EVENT_WEIGHTS) as staged:
            present = {name for (name,) in staged.connection.execute("SHOW TABLES").fetchall()}

            def rows(table, columns):
                query = f"SELECT {columns} FROM {table} ORDER BY position"
                return staged.connection.execute(query).fetchall() if table in present else []

            events = rows("staged_events", "user_id, item_id, timestamp_ms, type, identity, context, value")
            return Read(
                events=[event[:4] for event in events],
                identities=[event[4] for event in events],
                contexts=[event[5] and json.loads(event[5]) for event in events],
                values=[event[6] for event in events],
                items={
                    key: filled(patched_item({}, json.loads(record)))
                    for key, record in rows("staged_items", "item_id, record")
                },
                users={key: filled(json.loads(record)) for key, record in rows("staged_users", "user_id, attributes")},
                summary=staged.summary,
                skipped_rows=(staged.skipped_rows or b"").decode("utf-8-sig"),
            )

    return read


@dataclass
class Imported:
    status: int
    messages: str
    events: list  # (user_id, item_id, timestamp_ms) of the whole home
    values: list
    items: dict


@pytest.fixture
def imported(capfd):
    """Runs `polyrec import` as `read` would stage, and gives what the home then holds."""

    def imported(*flags, **texts):
        status = main(["import", *command_words(flags, texts)])
        messages = "".join(capfd.readouterr())
        if not Home.exists(HOME):
            return Imported(status, messages, [], [], {})
        with open_log(Home.open(HOME)) as log, open_store(Home.open(HOME), Settings()) as store:
            events = log.execute(
                "SELECT user_id, item_id, timestamp_ms, value FROM events ORDER BY position"
            ).fetchall()
            items = {record["item_id"]: record for record in map(json.loads, store.items_since(0).records)}
        return Imported(status, messages, [event[:3] for event in events], [event[3] for event in events], items)

    return imported


def command_words(flags, texts):
    for table, text in texts.items():
        Path(f"{table}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [*map(str, flags), *(word for table in texts for word in (f"--{table}", f"{table}.csv"))]


def filled(record):
    return {name: value for name, value in record.items() if value is not None and name not in {"item_id", *MARKS}}
