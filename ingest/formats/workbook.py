"""Excel workbooks."""

import re
import zipfile
import zlib
from functools import reduce

import fastexcel
import numpy as np
import pyarrow as pa

from polyrec.core.errors import PolyrecError
from polyrec.ingest.columns.names import REQUIRED, ROLES, matching
from polyrec.ingest.formats.source import HEADER_ROWS, File, Source, find_header
from polyrec.ingest.options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, ImportOptions

SHEET_NAMES = {
    "events": ("events", "orders", "interactions", "ratings", "transactions"),
    "items": ("items", "products", "catalogue", "catalog"),
    "users": ("users", "customers"),
}


def read_workbook(file: File, table: str, options: ImportOptions) -> Source:
    try:
        _check_size(file)
        sheets = _candidate_sheets(fastexcel.read_excel(file.path), file, table, options)
    except (zipfile.BadZipFile, zlib.error, fastexcel.FastExcelError):
        raise PolyrecError(f"{file} is not a readable workbook. Save it again as xlsx, without a password.") from None
    id_names = [*" ".join(ROLES[table][REQUIRED[table]]).split(), *options.columns.get(REQUIRED[table], ())]
    fitting = [name for name, source in sheets.items() if matching(source.columns, id_names)]
    if len(fitting) > 1:
        raise PolyrecError(
            f"{file}: the sheets {' and '.join(map(repr, fitting))} could each hold the {table}. "
            f"Choose one with --{table}-sheet NAME."
        )
    return sheets[(fitting or list(sheets))[0]]


def _check_size(file: File) -> None:
    """The reader holds a whole sheet in memory, as a rectangle that includes its empty cells."""
    with zipfile.ZipFile(file.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise PolyrecError(f"{file} unpacks to more than {MAX_WORKBOOK_BYTES:,} bytes. Save the table as CSV.")
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            if (
                corner
                and reduce(lambda n, letter: n * 26 + letter - 64, corner[1], 0) * int(corner[2]) > MAX_SHEET_CELLS
            ):
                raise PolyrecError(
                    f"{file} has a sheet that spans more than {MAX_SHEET_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save the table as CSV."
                )


def _candidate_sheets(book: fastexcel.ExcelReader, file: File, table: str, options: ImportOptions) -> dict[str, Source]:
    chosen = options.sheets.get(table)
    names = [
        book.sheet_names[place] for place in matching(book.sheet_names, [chosen] if chosen else SHEET_NAMES[table])
    ]
    if chosen and not names:
        raise PolyrecError(f"{file} has no sheet {chosen!r}. Give --{table}-sheet one of {book.sheet_names}.")
    return {name: _read_sheet(book, name, file, table, options) for name in names or book.sheet_names}


def _read_sheet(book: fastexcel.ExcelReader, name: str, file: File, table: str, options: ImportOptions) -> Source:
    grid = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string", eager=True)
    head = [[cell or "" for cell in row.values()] for row in grid.slice(0, HEADER_ROWS).to_pylist()]
    if table in options.headers or not head:
        start, columns = 0, list(options.headers.get(table, ()))[: grid.num_columns]
    else:
        start = find_header(head, table, options)[0] + 1
        columns = head[start - 1]
    cells = [f"c{place}" for place in range(grid.num_columns)]
    rows = pa.table([np.arange(grid.num_rows) + 1, *grid.columns], ["line", *cells]).slice(start)
    return Source(file.name, columns, cells[: len(columns)], [rows])
