import json
from dataclasses import dataclass

import pytest

from polyrec.cli import build_parser
from polyrec.commands.import_ import import_options
from polyrec.core.settings import EVENT_WEIGHTS
from polyrec.ingest.staging import stage


@dataclass
class Read:
    events: list  # (user_id, item_id, timestamp_ms, type) in file order
    identities: list
    contexts: list
    items: dict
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
def read(tmp_path):
    """Stages what the flags name. Keywords give a table's CSV text, as in read(events="...")."""

    def read(*flags, **texts):
        words = list(map(str, flags))
        for table, text in texts.items():
            (tmp_path / f"{table}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
            words += [f"--{table}", f"{table}.csv"]
        with stage(import_options(build_parser().parse_args(["import", *words])), EVENT_WEIGHTS) as staged:
            present = {name for (name,) in staged.connection.execute("SHOW TABLES").fetchall()}

            def rows(table, columns):
                query = f"SELECT {columns} FROM {table} ORDER BY position"
                return staged.connection.execute(query).fetchall() if table in present else []

            events = rows("staged_events", "user_id, item_id, timestamp_ms, type, identity, context")
            return Read(
                events=[event[:4] for event in events],
                identities=[event[4] for event in events],
                contexts=[event[5] and json.loads(event[5]) for event in events],
                items={key: filled(record) for key, record in rows("staged_items", "item_id, record")},
                users={key: filled(record) for key, record in rows("staged_users", "user_id, attributes")},
                summary=staged.summary,
                skipped_rows=(staged.skipped_rows or b"").decode("utf-8-sig"),
            )

    return read


def filled(record):
    return {name: value for name, value in json.loads(record).items() if value is not None and name != "item_id"}
