"""Which rows of items and users in an import say something that earlier imports did not.

Live changes take no part in the comparison, so that an unchanged row never undoes them.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.core.log.folding import BATCH_ROWS, PATCH_COLUMNS, Row, histories, outcome
from polyrec.core.log.manifest import LogManifest
from polyrec.core.log.reading import count
from polyrec.core.log.rows import ABSENT, PATCH_KINDS
from polyrec.core.patches import difference
from polyrec.core.records import FROM_EVENTS

MAX_WITHDRAWN_SHARE = 0.2

_ID = "coalesce(item_id, user_id)"
_LOGGED = f"(SELECT {', '.join(PATCH_COLUMNS)}, {_ID} AS id FROM log_rows WHERE kind IN {PATCH_KINDS})"


def find_new_patches(connection: DuckDBPyConnection, manifest: LogManifest, absent: Sequence[str]) -> None:
    """The view `new_patches`, and the table `changed_patches`, which names those that were staged.

    Joins and groups hold only ids and digests, since the records together may not fit in memory.
    """
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW staged_patches AS
        SELECT *, {_ID} AS id FROM (
            SELECT 'item' AS kind, item_id, type, record AS body FROM typed_items
            WHERE position IN (SELECT max(position) FROM staged_items GROUP BY item_id)
            UNION ALL BY NAME SELECT 'user' AS kind, user_id, attributes::VARCHAR AS body FROM kept_users);

        CREATE OR REPLACE TEMP TABLE changed_patches AS
        WITH digests AS MATERIALIZED (SELECT kind, id, type, md5_number_lower(body) AS identity FROM staged_patches),
        imported AS (
            SELECT kind, id, arg_max_null(identity, position) AS last_identity,
                   arg_max_null(type, position) AS last_type
            FROM {_LOGGED} WHERE NOT live GROUP BY ALL)
        SELECT digests.*, last_type IS NOT DISTINCT FROM '{ABSENT}' AND type IS NULL AS is_back,
               imported.id IS NOT NULL AND NOT is_back AS is_doubtful
        FROM digests LEFT JOIN imported USING (kind, id) WHERE identity IS DISTINCT FROM last_identity""")
    _drop_unchanged(connection, manifest)
    # An item that is back is no longer withdrawn. That is spliced in, since DuckDB's merging of JSON drops nulls.
    connection.register("absent_items", pa.table({"item_id": pa.array(absent, pa.string())}))
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW new_patches AS
        SELECT kind, user_id, item_id, type, md5_number_lower(body) AS identity,
               CASE WHEN kind = 'item' AND id IN (SELECT id FROM changed_patches WHERE is_back)
                         AND NOT json_exists(body, 'available')
                    THEN '{{"available":null,' || body[2:] ELSE body END AS body
        FROM staged_patches SEMI JOIN changed_patches USING (kind, id)
        UNION ALL BY NAME
        SELECT 'item' AS kind, item_id, '{ABSENT}' AS type, '{{"available":false}}' AS body FROM absent_items""")


def find_absent_items(connection: DuckDBPyConnection, manifest: LogManifest, force: bool) -> list[str]:
    """The available items of the catalogue that a full feed lacks."""
    if not count(connection, "typed_items WHERE type IS NULL"):
        raise PolyrecError("--full withdraws the items that a catalogue lacks, so it needs one. Add --items FILE.")
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE present_items AS
        SELECT item_id, item_id IN (SELECT item_id FROM typed_items WHERE type IS NULL) AS is_staged
        FROM log_rows WHERE kind = 'item'
        GROUP BY item_id HAVING arg_max_null(type, position) IS DISTINCT FROM '{ABSENT}'""")
    lacking = f"FROM {_LOGGED} WHERE item_id IN (SELECT item_id FROM present_items WHERE NOT is_staged)"
    absent = [
        history[0]["item_id"]
        for history in _histories(connection, lacking, manifest.patch_size)
        if (record := outcome(history)).get("available") is not False and FROM_EVENTS not in record
    ]
    items = len(absent) + count(connection, "present_items WHERE is_staged")
    if len(absent) > MAX_WITHDRAWN_SHARE * items and not force:
        raise PolyrecError(
            f"--full would withdraw {len(absent):,} of {items:,} items, more than {MAX_WITHDRAWN_SHARE:.0%}. "
            "Check that the file is the whole catalogue, and add --force if it is."
        )
    return absent


def _drop_unchanged(connection: DuckDBPyConnection, manifest: LogManifest) -> None:
    """A row may differ from the last import's and still say nothing new, as when two feeds take turns."""
    doubtful = "SEMI JOIN (SELECT kind, id FROM changed_patches WHERE is_doubtful) USING (kind, id)"
    if not count(connection, "changed_patches WHERE is_doubtful"):
        return
    rows = f"""
        FROM {_LOGGED} {doubtful} WHERE NOT live
        UNION ALL BY NAME SELECT *, {manifest.last + 1}::BIGINT AS position FROM staged_patches {doubtful}"""
    same = [
        {"kind": row["kind"], "id": row["item_id"] or row["user_id"]}
        for *earlier, row in _histories(connection, rows, 2 * manifest.patch_size)
        if not difference(imported := outcome(earlier), outcome([row], imported))
    ]
    connection.register("same", pa.Table.from_pylist(same, pa.schema({"kind": pa.string(), "id": pa.string()})))
    connection.execute("DELETE FROM changed_patches AS row USING same WHERE row.kind = same.kind AND row.id = same.id")


def _histories(connection: DuckDBPyConnection, rows: str, size: int) -> Iterator[list[Row]]:
    return histories(map(pa.table, connection.sql(rows).to_arrow_reader(BATCH_ROWS)), size)
