"""CSV, TSV and their kin.

The csv module parses them, because it keeps uneven rows and counts lines, where a sniffer would take
`a|b` categories or one broken row for another dialect. The separator is the one that reveals the header.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.source import HEADER_ROWS, Source, find_header
from polyrec.ingest.formats.text import row_too_long, text_blocks
from polyrec.ingest.options import MAX_ROW_CHARACTERS, ImportOptions

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = (",", ";", "\t", "|", "::")
UNIT_SEPARATOR = "\x1f"  # stands in for a separator of several characters
BATCH_ROWS = 500  # few enough to be freed before the garbage collector walks them
CHUNK_BYTES = 32_000_000
CELLS = pa.list_(pa.string())


def read_delimited(path: Path, table: str, options: ImportOptions) -> Source:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    blocks = text_blocks(path, options.encoding)
    head = next(blocks, "")
    samples = {
        separator: list(islice(_rows([head[:MAX_ROW_CHARACTERS]], separator), HEADER_ROWS))
        for separator in ([options.separator] if options.separator else SEPARATORS)
    }
    given = options.headers.get(table)

    def fit(separator: str) -> tuple[int, int]:
        rows = samples[separator]
        if given:
            return sum(len(row) >= len(given) for row in rows), sum(len(row) == len(given) for row in rows)
        place, known = find_header(rows, table, options)
        return known, len(rows[place]) if rows else 0

    separator = max(samples, key=fit)
    rows = _rows(chain([head], blocks), separator)
    if given:
        # A few names may stand for the first of many columns.
        widths = [len(row) for row in samples[separator] if row] or [0]
        columns = [*given, *[""] * (max(widths, key=widths.count) - len(given))]
    else:
        with _refusing_long_rows(path):
            columns = next(islice(rows, find_header(samples[separator], table, options)[0], None), [])
    width = len(columns)
    surplus = f"len(cells) > {width} AND trim(array_to_string(cells[{width + 1}:], '')) <> ''"
    return Source(
        name=str(path),
        columns=columns,
        cells=[f"cells[{place + 1}]" for place in range(width)],
        chunks=_chunks(rows, path, separator, options.encoding),
        problem=f"CASE WHEN {surplus} THEN 'more cells than the header has' END",
        short_width=f"CASE WHEN len(cells) < {width} AND trim(array_to_string(cells, '')) <> '' THEN len(cells) END",
        separator=separator,
    )


def _rows(blocks: Iterable[str], separator: str, strict: bool = False) -> "Reader":
    if len(separator) > 1:
        blocks = (block.replace(separator, UNIT_SEPARATOR) for block in blocks)
    delimiter = UNIT_SEPARATOR if len(separator) > 1 else separator
    lines = chain.from_iterable(map(io.StringIO, blocks))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _chunks(rows: "Reader", path: Path, separator: str, encoding: str) -> Iterator[pa.Table]:
    batches: list[pa.RecordBatch] = []
    size, lines_read, quotes_checked = 0, rows.line_num, False
    with _refusing_long_rows(path):
        while batch := list(islice(rows, BATCH_ROWS)):
            lines = np.arange(lines_read, lines_read + len(batch)) + 1
            if rows.line_num - lines_read > len(batch):
                breaks = np.array(["".join(row).count("\n") for row in batch])
                lines += breaks.cumsum() - breaks
                if not quotes_checked:
                    _check_quotes(path, separator, encoding)
                    quotes_checked = True
            lines_read = rows.line_num
            batches.append(pa.record_batch([lines, pa.array(batch, CELLS)], ["line", "cells"]))
            size += batches[-1].nbytes
            if size > CHUNK_BYTES:
                yield pa.Table.from_batches(batches).combine_chunks()
                batches, size = [], 0
    if batches:
        yield pa.Table.from_batches(batches).combine_chunks()


@contextmanager
def _refusing_long_rows(path: Path) -> Iterator[None]:
    """The lenient reader has only one complaint: a cell beyond its size limit."""
    try:
        yield
    except csv.Error:
        raise row_too_long(path) from None


def _check_quotes(path: Path, separator: str, encoding: str) -> None:
    """A stray quote within one line is harmless, but one that is never closed swallows the rows below it."""
    rows = _rows(text_blocks(path, encoding), separator, strict=True)
    while True:
        start = rows.line_num + 1
        try:
            next(rows)
        except StopIteration:
            return
        except csv.Error:
            if rows.line_num > start:
                raise PolyrecError(
                    f"{path}, line {start}: a quote is opened and not closed, which hides the rows below it. "
                    'Close it, and write a quote inside a quoted cell as "".'
                ) from None
