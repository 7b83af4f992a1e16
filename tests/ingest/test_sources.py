"""Imports from PostgreSQL and S3."""

import gzip
import io
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from polyrec.core.errors import PolyrecError
from tests.ingest.servers import BUCKET, PASSWORD, failing_link, running_postgres, running_s3

NOON = 1_710_331_200_000
EVENTS = "user_id,item_id,timestamp\nann,007,2024-03-13 12:00\n"
MANY = "SELECT 'u' || n AS user_id, md5(n::text) AS item_id FROM generate_series(1, 200000) AS n"


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        server.run(
            """CREATE TYPE action AS ENUM ('view_item', 'purchase');
            CREATE TABLE events (user_id uuid, at timestamptz, event action, properties jsonb);
            INSERT INTO events VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2024-03-13 13:00+01', 'purchase',
                '{"products": [{"sku": "007", "price": 2}, {"sku": "é"}]}');
            CREATE TABLE products (id text, price numeric, tags text[], in_stock bool, added date, embedding real[]);
            INSERT INTO products VALUES ('007', 1234.50, '{"a b",c}', false, '2024-02-01', '{0.5,1}'),
                ('é', NULL, NULL, true, NULL, NULL)"""
        )
        yield server


@pytest.fixture(scope="module")
def bucket():
    with running_s3() as variables, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        store = fs.S3FileSystem(
            endpoint_override=variables["AWS_ENDPOINT_URL"], region="garage", background_writes=False
        )

        def put(key, content):
            with store.open_output_stream(f"{BUCKET}/{key}", compression=None) as file:
                file.write(content)

        yield put


def home_files():
    return {path: path.read_bytes() for path in Path("polyrec-home").rglob("*") if path.is_file()}


def fails_cleanly(imported, cause, *flags, secret=PASSWORD):
    before = home_files()
    result = imported(*flags)
    assert result.status == 1
    assert result.messages.count("polyrec: ") == 1
    assert cause in result.messages.splitlines()[-1]
    assert secret not in result.messages
    assert {path: content for path, content in home_files().items() if "log" in path.parts} == {
        path: content for path, content in before.items() if "log" in path.parts
    }
    assert result.events == [("ann", "007", NOON)]


def test_postgres_gives_what_an_export_would(read, postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    url = postgres.url(password=None)
    result = read("--events", url, "--items", url, "--items-query", "SELECT * FROM products -- all of them\n;")
    user = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    assert result.events == [(user, "007", NOON, "purchase"), (user, "é", NOON, "purchase")]
    assert result.items == {
        "007": {
            "price": 1234.5,
            "tags": ["a b", "c"],
            "available": False,
            "added": "2024-02-01",
            "embedding": [0.5, 1],
        },
        "é": {"available": True},
    }


def test_each_import_reads_the_database_afresh_and_keeps_no_password(imported, postgres):
    postgres.run("CREATE TABLE clicks AS SELECT 'ann' AS customer, 'jug' AS sku")
    flags = ["--events", postgres.url(), "--events-query", "SELECT * FROM clicks WHERE sku LIKE '%u%'"]
    imported(*flags)
    postgres.run("INSERT INTO clicks VALUES ('bo', 'cup')")
    result = imported(*flags)
    assert [event[:2] for event in result.events] == [("ann", "jug"), ("bo", "cup")]
    assert PASSWORD not in result.messages
    assert not any(PASSWORD.encode() in content for content in home_files().values())


def test_failures_of_the_database_leave_the_home_as_it_was(imported, postgres):
    imported(events=EVENTS)
    url = postgres.url()
    fails_cleanly(imported, "password authentication failed", "--events", postgres.url("wr0ng"), secret="wr0ng")
    fails_cleanly(imported, '"users" does not exist. Give one SELECT statement with --users-query', "--users", url)
    fails_cleanly(imported, "division by zero", "--events", url, "--events-query", f"{MANY} WHERE 1 / (n - 99999) < 5")
    with failing_link(postgres.port, after_bytes=2_000_000) as port:
        fails_cleanly(imported, "closed the connection", "--events", postgres.url(port=port), "--events-query", MANY)


def test_a_query_cannot_write(read, postgres):
    postgres.run("CREATE SEQUENCE numbers")
    with pytest.raises(PolyrecError, match="read-only transaction"):
        read("--items", postgres.url(), "--items-query", "SELECT nextval('numbers') AS id")


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://shop:hun@ter2@127.0.0.1/shop",
        "postgresql://shop:hun/ter2@127.0.0.1/shop",
        "postgresql://shop:hun%ter2@127.0.0.1/shop",
        "mysql://shop:hunter2@127.0.0.1/shop",
        "host=127.0.0.1 password=hunter2",
        "s3://key:hun/ter2@shop/events",
    ],
)
def test_a_malformed_location_is_not_quoted(read, location):
    with pytest.raises(PolyrecError, match=r"Write a|polyrec reads") as refusal:
        read("--events", location)
    assert "ter2" not in str(refusal.value)


def test_s3_objects_folders_and_prefixes(read, bucket):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"user_id": ["bo"], "item_id": ["cup"]}), parquet)
    bucket("exports/day-2.csv.gz", gzip.compress(EVENTS.encode()))
    bucket("exports/day-10/type=cart/0.parquet", parquet.getvalue())
    bucket("exports/_temporary/0.csv", b"\xff")
    bucket("exports-old/day-1.csv", b"user_id,item_id\ncy,old\ncy,\n")
    both = [("ann", "007", NOON, None), ("bo", "cup", None, "cart")]
    assert read("--events", "s3://shop/exports").events == read("--events", "s3://shop/exports/day").events == both
    assert "1 rows from s3://shop/exports/day-2.csv.gz" in read("--events", "s3://shop/exports/day-2.csv.gz").summary
    assert "\ns3://shop/exports-old/day-1.csv,3," in read("--events", "s3://shop/exports-old/").skipped_rows
    assert not list(Path().glob("polyrec-*"))


def test_failures_of_s3_leave_the_home_as_it_was(imported, bucket, monkeypatch):
    imported(events=EVENTS)
    bucket("large.csv", EVENTS.encode() + b"bo,cup,2024-03-14\n" * 100_000)
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    fails_cleanly(imported, "does not exist", "--events", "s3://shop/nothing", secret=secret)
    with failing_link(int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2]), after_bytes=500_000) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{port}")
        fails_cleanly(imported, "Check the connection", "--events", "s3://shop/large.csv", secret=secret)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wr0ng")
    fails_cleanly(imported, "Check AWS_ACCESS_KEY_ID", "--events", "s3://shop/large.csv", secret="wr0ng")
