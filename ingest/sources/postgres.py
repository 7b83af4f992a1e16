"""The rows of a PostgreSQL query, as the text that an export of them would hold."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from adbc_driver_postgresql import dbapi

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.source import Source

# Anything else is refused unseen, since libpq would quote a stray part of a password as a host or a port.
_URL = re.compile(r"(?!.*%(?![0-9a-fA-F]{2}))\w+://(?:[^@/:]*(?::([^@/]*))?@)?([^@?\s]*)(?:\?([^@]*))?")
# Without these, a server that has vanished is waited for for hours. The URL's own parameters come later and win.
_DEFAULTS = "connect_timeout=20&keepalives_idle=30&keepalives_interval=10&keepalives_count=3&application_name=polyrec"
_SESSION = ("SET TRANSACTION READ ONLY", "SET LOCAL DateStyle = 'ISO'", "SET LOCAL client_encoding = 'UTF8'")


@contextmanager
def read_query(url: str, query: str | None, table: str) -> Iterator[Source]:
    """Each row's place in the result stands for its line. Without a query, the table of that name is read."""
    if not (parts := _URL.fullmatch(url)):
        raise PolyrecError(
            "Write a database as postgresql://user@host:5432/name. Put its password in PGPASSWORD or ~/.pgpass, "
            "or write the @, / and % in it as %40, %2F and %25."
        )
    password, place, parameters = parts.groups("")
    name = f"postgresql://{place}"
    secrets = [password, *re.findall(r"password=([^&]*)", parameters)]
    address = f"{url.removesuffix(f'?{parameters}')}?{_DEFAULTS}&{parameters}".rstrip("&")
    with _explaining(name, secrets, "Check the address, the user, and the password in PGPASSWORD or ~/.pgpass."):
        connection = dbapi.connect(address)
    try:
        with _explaining(name, secrets, f"Give one SELECT statement with --{table}-query."):
            cursor = connection.cursor()
            for setting in _SESSION:
                cursor.execute(setting)
            statement = (query or f"SELECT * FROM {table}").strip().removesuffix(";")
            rows = f"({statement}\n) AS q"  # its last line may be a comment
            schema = cursor.adbc_execute_schema(f"SELECT * FROM {rows}")
        cells = [f"c{place}" for place in range(len(schema))]
        texts = [
            f"to_json({cell})::text AS {cell}" if pa.types.is_list(kind) else f"{cell}::text"
            for cell, kind in zip(cells, schema.types, strict=True)
        ]

        def chunks() -> Iterator[pa.Table]:
            with _explaining(name, secrets, "Check the server and the query, and try again."):
                cursor.execute(f"SELECT {', '.join(texts)} FROM {rows} ({', '.join(cells)})")
                count = 0
                for batch in cursor.fetch_record_batch():
                    yield pa.table([np.arange(len(batch)) + count + 1, *batch.columns], ["line", *cells])
                    count += len(batch)

        yield Source(name, schema.names, cells, chunks())
    finally:
        with suppress(dbapi.Error):
            connection.close()


@contextmanager
def _explaining(name: str, secrets: list[str], remedy: str) -> Iterator[None]:
    try:
        yield
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        cause = str(error)
        for secret in filter(None, secrets):
            cause = cause.replace(secret, "***").replace(unquote(secret), "***")
        # The driver puts its own steps before the server's words, and the statement after them.
        cause = (
            re.sub(r"^.*(ERROR:|failed:|Failed to connect:)( +FATAL:)?|^.*?\[libpq\]", "", cause)
            .strip()
            .splitlines()[0]
        )
        raise PolyrecError(
            f"{name} could not be read, so nothing was imported: {' '.join(cause.split()).rstrip('.')}. {remedy}"
        ) from None
