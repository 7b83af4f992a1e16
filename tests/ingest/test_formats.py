"""Each ordinary way of saving the same three tables gives the same data."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from polyrec.core.errors import PolyrecError
from polyrec.ingest.options import MAX_ROW_CHARACTERS

NOON = datetime(2024, 3, 13, 12, 0, 7)
NOON_MS = int(NOON.replace(tzinfo=UTC).timestamp()) * 1000
TABLES = {
    "events": [
        ["user_id", "item_id", "timestamp", "type"],
        ["007", "4710199010372", NOON, "view"],
        ["007", "4710199010372", NOON, "view"],
        ["7", "a/b c", datetime(2024, 3, 14), "purchase"],
        ["NA", "a/b c", datetime(2024, 3, 14), None],
    ],
    "items": [
        ["item_id", "title", "category", "price", "available"],
        ["4710199010372", 'Café, "noir";\nsecond line', "a|b|c|d|e|f|g", 1234.5, True],
        ["a/b c", "=SUM(A1)", "12", 7.0, False],
    ],
    "users": [["user_id", "age", "zip"], ["007", 31, "01234"], ["NA", None, "90210"]],
}


def as_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def as_objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(as_objects(rows)), file)
    return file.getvalue()


def as_workbook(sheets, corner=(0, 0)):
    file = io.BytesIO()
    options = {"default_date_format": "dd/mm/yyyy hh:mm", "strings_to_formulas": False, "in_memory": True}
    with xlsxwriter.Workbook(file, options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], [int(c) if c == "4710199010372" else c for c in row])
    return file.getvalue()


WAYS = {
    "semicolons.csv": lambda rows: as_text(rows, delimiter=";").replace("1234.5", "1.234,50"),
    "tabs.TSV": lambda rows: as_text(rows, delimiter="\t"),
    "bars.txt": lambda rows: as_text(rows, delimiter="|"),
    "colons.dat": lambda rows: as_text(rows, delimiter="\x01").replace("\x01", "::"),
    "windows.csv": lambda rows: "\ufeff" + as_text(rows, quoting=csv.QUOTE_ALL).replace("\n", "\r\n"),
    "old-mac.csv": lambda rows: as_text(rows).replace("\n", "\r"),
    "titled.csv": lambda rows: "sep=,\nExport, March\nDate:,2024-04-01\n\n" + as_text(rows),
    "gaps.csv": lambda rows: as_text([[], *rows[:2], [], [""] * len(rows[0]), [" "], *rows[2:], []]),
    "trailing.csv": lambda rows: as_text([rows[0], *([*row, ""] for row in rows[1:])]),
    "joined.csv": lambda rows: as_text([*rows[:2], rows[0], *rows[2:]]),
    "indexed.csv": lambda rows: as_text([[number or "", *row] for number, row in enumerate(rows)]),
    "shouting.csv": lambda rows: as_text([[f" {name.upper().replace('_', ' ')} " for name in rows[0]], *rows[1:]]),
    "zipped.csv.gz": lambda rows: gzip.compress(as_text(rows).encode()),
    "lines.jsonl": lambda rows: "".join(json.dumps(row, default=str) + "\r\n\r\n" for row in as_objects(rows)),
    "array.json.gz": lambda rows: gzip.compress(json.dumps(as_objects(rows), default=str, indent=2).encode()),
    "[typed]*.parquet": as_parquet,
    "book.xlsx": lambda rows: as_workbook({"Notes": [["Read me"]], "Data": [["Export"], [], *rows]}, corner=(2, 1)),
}


@pytest.fixture
def plain(read):
    return read(**{table: as_text(rows) for table, rows in TABLES.items()})


def test_plain_csv(plain):
    assert plain.events[0] == ("007", "4710199010372", NOON_MS, "view")
    assert [event[0] for event in plain.events] == ["007", "007", "7", "NA"]
    assert len(set(plain.identities)) == 4
    assert plain.items["a/b c"] == {"title": "=SUM(A1)", "category": "12", "price": 7, "available": False}
    assert plain.items["4710199010372"]["title"] == 'Café, "noir";\nsecond line'
    assert plain.users == {"007": {"age": 31, "zip": "01234"}, "NA": {"zip": "90210"}}


@pytest.mark.parametrize("way", WAYS)
def test_other_ways_give_the_same(read, plain, way):
    flags = []
    for table, rows in TABLES.items():
        content = WAYS[way](rows)
        Path(f"{table}-{way}").write_bytes(content if isinstance(content, bytes) else content.encode())
        flags += [f"--{table}", f"{table}-{way}"]
    result = read(*flags)
    assert result.data == plain.data
    assert not result.skipped_rows


def test_one_workbook_holds_all_three(read, plain):
    Path("shop.xlsx").write_bytes(
        as_workbook(dict(zip(["Orders", "Products", "Customers"], TABLES.values(), strict=True)))
    )
    assert read(*(word for table in TABLES for word in (f"--{table}", "shop.xlsx"))).data == plain.data


def test_two_fitting_sheets_are_both_named(read, plain):
    Path("shop.xlsx").write_bytes(as_workbook({"March": TABLES["events"], "April": TABLES["events"][:2]}))
    with pytest.raises(PolyrecError, match=r"'March' and 'April'.*--events-sheet"):
        read("--events", "shop.xlsx")
    assert read("--events", "shop.xlsx", "--events-sheet", "march").events == plain.events


def test_a_folder_of_mixed_files_is_read_in_natural_order(read, plain):
    header, *rows = TABLES["events"]
    Path("parts/day=14").mkdir(parents=True)
    Path("parts/day=2").mkdir()
    Path("parts/day=2/a.csv").write_text(as_text([["Customer ID", "SKU", "EVENT_TIME", "Action"], *rows[:2]]))
    Path("parts/day=14/a.parquet").write_bytes(as_parquet([header, *rows[2:]]))
    for name in ("_SUCCESS", "empty.csv", "._a.csv", "README.md"):
        Path("parts", name).write_bytes(b"" if name == "empty.csv" else b"\xff")
    assert read("--events", "parts").data[:2] == plain.data[:2]


def test_parquet_lists_floats_and_partitions(read):
    Path("items/brand=007").mkdir(parents=True)
    rows = [["item_id", "genres", "tags", "size"], [7.0, ["a", "b"], ["x", "y"], float("nan")]]
    Path("items/brand=007/0.parquet").write_bytes(as_parquet(rows))
    assert read("--items", "items").items == {"7": {"category": "a|b", "tags": ["x", "y"], "brand": "007"}}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_option(read, plain, encoding):
    content = as_text(TABLES["items"]).encode(encoding)
    with pytest.raises(PolyrecError, match="--encoding"):
        read(items=content)
    assert read("--encoding", encoding, items=content).items == plain.items


def test_headerless_files(read):
    text = "1::Toy Story, The::0::1::x\n2::Heat::1::1::y\n"
    with pytest.raises(PolyrecError, match="--items-header"):
        read(items=text)
    items = read("--items-header", "item_id,title,Crime,Drama", "--category-flags", "Crime,Drama", items=text).items
    assert items == {
        "1": {"title": "Toy Story, The", "category": "Drama"},
        "2": {"title": "Heat", "category": "Crime|Drama"},
    }


def test_an_unusual_separator(read):
    assert read("--separator", " ", events="user item\nu  a\n").events == [("u", "a", None, None)]


def test_an_unclosed_quote_cannot_swallow_rows(read):
    with pytest.raises(PolyrecError, match="line 3: a quote is opened"):
        read(items='item_id,title\na,5" disk\nb,"Heroes\nc,Low\nd,Lodger\n')


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"item_id\n", "is empty"),
        ("a.csv.gz", gzip.compress(b"item_id\na\n")[:-9], "not a complete gzip"),
        ("a.parquet", b"PAR1", "not a complete Parquet"),
        ("a.xlsx", b"item_id\na\n", "not a readable workbook"),
        ("a.json", b'{\n"items": []\n}', "not JSON Lines"),
        ("a.json", b'[{"item_id": "a"},', "not valid JSON"),
        ("a.csv", b"item_id" + b",a" * 20_000, "more than 20,000 columns"),
        ("a.zip", b"PK", "Unpack it"),
        ("a.csv", b"item_id\n" + b"a" * (MAX_ROW_CHARACTERS + 1), "more than 2,000,000 characters"),
        ("a.csv", b'item_id\n"' + b"a\n" * MAX_ROW_CHARACTERS, "more than 2,000,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files(read, name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(PolyrecError, match=message):
        read("--items", name)


def test_workbooks_too_large_to_unpack(read, monkeypatch):
    with xlsxwriter.Workbook("stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "item_id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(PolyrecError, match="stray cells"):
        read("--items", "stray.xlsx")
    monkeypatch.setattr("polyrec.ingest.formats.workbook.MAX_WORKBOOK_BYTES", 10**6)
    with zipfile.ZipFile("large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (10**6 + 1))
    with pytest.raises(PolyrecError, match="unpacks to more than"):
        read("--items", "large.xlsx")


def test_a_later_quote_cannot_swallow_rows_either(read):
    text = 'id,title,price\na,"Wide 40 inch,300\nb,Cap,9\nc,Nail 2",1\n'
    with pytest.raises(PolyrecError, match="line 2: a quote is opened"):
        read(items=text)
    items = read(items=text.replace(",", "\t") + 'd\t"Big" mug\t4\ne\t"A ""b"""\t5\n').items
    assert [item["title"] for item in items.values()] == ['"Wide 40 inch', "Cap", 'Nail 2"', '"Big" mug', 'A "b"']


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_cells_of_several_lines_may_cross_the_readers_blocks(read, monkeypatch, delimiter):
    monkeypatch.setattr("polyrec.ingest.formats.text.BLOCK_CHARACTERS", 23)
    titles = {
        f"i{n}": ["Plain", "One, two\nthree, four", 'A "b"\n\n' + "long line\n" * 9 + "end"][n % 3] for n in range(30)
    }
    text = as_text([["id", "price", "title"], *([id, 1, title] for id, title in titles.items())], delimiter=delimiter)
    result = read(items=text + f"{delimiter}1{delimiter}x")
    assert {id: item["title"] for id, item in result.items.items()} == titles
    assert f"no item_id (line {text.count(chr(10)) + 1})" in result.summary


def test_recboles_typed_headers(read):
    result = read(
        events="user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t7\t5\t1710331207\n",
        items="item_id:token\tmovie_title:token_seq\tgenre:token_seq\tyear:float\n7\tThe Wall\tDrama Music\t1982\n",
    )
    assert result.events == [("1", "7", NOON_MS, "like")]
    assert result.items == {"7": {"title": "The Wall", "category": "Drama|Music", "year": 1982}}
