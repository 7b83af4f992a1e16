"""CSV, TSV and their kin.

The csv module parses them, because it keeps uneven rows and counts lines, where a sniffer would take
`a|b` categories or one broken row for another dialect. The separator is the one that reveals the header.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.source import HEADER_ROWS, File, Source, find_header
from polyrec.ingest.formats.text import row_too_long, text_blocks
from polyrec.ingest.options import MAX_ROW_CHARACTERS, ImportOptions

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = (",", ";", "\t", "|", "::")
UNIT_SEPARATOR = "\x1f"  # stands in for a separator of several characters
CHUNK_BYTES = 32_000_000
CELLS = pa.list_(pa.string())
_QUOTED = re.compile(r' *"((?:[^"]|"")*+)" *')


def read_delimited(file: File, table: str, options: ImportOptions) -> Source:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    blocks = text_blocks(file, options.encoding)
    head = next(blocks, "")
    if re.match(r"\s*<[?!a-zA-Z][^>]*>\s*<", head):
        raise PolyrecError(f"{file} holds XML or HTML, not a table. If it is a product feed, end its name in .xml.")
    samples = {
        separator: list(islice(_sample(head, separator), HEADER_ROWS))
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
    above = _sample(head, separator)
    if given:
        # A few names may stand for the first of many columns.
        widths = [len(row) for row in samples[separator] if row] or [0]
        columns = [*given, *[""] * (max(widths, key=widths.count) - len(given))]
    else:
        columns = next(islice(above, find_header(samples[separator], table, options)[0], None), [])
    below = "".join(islice(io.StringIO(head), above.line_num, None))
    width = len(columns)
    surplus = f"len(cells) > {width} AND trim(array_to_string(cells[{width + 1}:], '')) <> ''"
    body = (_one_character(block, separator) for block in chain([below], blocks) if block)
    return Source(
        name=file.name,
        columns=columns,
        cells=[f"cells[{place + 1}]" for place in range(width)],
        chunks=_chunks(_Parser(file, _one_character(separator, separator), width, above.line_num).batches(body)),
        problem=f"CASE WHEN {surplus} THEN 'more cells than the header has' END",
        short_width=f"CASE WHEN len(cells) < {width} AND trim(array_to_string(cells, '')) <> '' THEN len(cells) END",
        separator=separator,
    )


def _one_character(text: str, separator: str) -> str:
    return text.replace(separator, UNIT_SEPARATOR) if len(separator) > 1 else text


def _sample(head: str, separator: str) -> "Reader":
    lines = io.StringIO(_one_character(head[:MAX_ROW_CHARACTERS], separator))
    return _reader(lines, _one_character(separator, separator))


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size > CHUNK_BYTES:
            yield pa.Table.from_batches(held).combine_chunks()
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


class _Parser:
    """Splits blocks of whole lines into rows of cells, each with the number of its first line."""

    def __init__(self, file: File, delimiter: str, width: int, lines_read: int) -> None:
        self._file, self._delimiter, self._width, self._lines_read = file, delimiter, width, lines_read
        # Prose has a space after its commas.
        self._between_cells = re.compile(re.escape(delimiter) + ("" if delimiter == "\t" else "(?! )"))

    def batches(self, blocks: Iterable[str]) -> Iterator[pa.RecordBatch]:
        unfinished = ""
        for block in blocks:
            cells = self._row_per_line((unfinished + block).removesuffix("\n"))
            if cells is None:
                batch, unfinished = self._quoted_rows(unfinished + block)
            else:
                batch, unfinished = self._batch(np.arange(len(cells)), cells, len(cells)), ""
            yield batch
        if unfinished:
            yield self._quoted_rows(unfinished, is_last=True)[0]

    def _row_per_line(self, block: str) -> pa.Array | None:
        """None if a quote in the block may enclose a separator or a line break."""
        if '"' not in block and self._delimiter != " ":
            return pc.split_pattern(pc.split_pattern(pa.array([block]), "\n").values, self._delimiter)
        if self._delimiter == "\t":
            # Many programs write tabs with no quoting at all. Where each line is a whole row, a lone quote is text.
            lines = block.split("\n")
            whole = all(line.count("\t") == self._width - 1 > 0 for line in lines if line.strip())
            if whole and not _may_go_on(block):
                return pa.array([[_unquoted(cell) for cell in line.split("\t")] for line in lines], CELLS)
        return None

    def _quoted_rows(self, block: str, is_last: bool = False) -> tuple[pa.RecordBatch, str]:
        """The rows that are whole, and the lines of a last one that may go on in the next block."""
        lines = io.StringIO(block).readlines()
        try:
            # A further line is a row of its own, unless it lands in a cell that is still open.
            *rows, last = _reader([*lines, "\n"], self._delimiter)
        except csv.Error:  # the lenient reader has only one complaint: a cell beyond its size limit
            raise row_too_long(self._file) from None
        rows += [last] if last and is_last else []
        sizes = np.ones(len(rows), np.int64)
        if len(rows) < len(lines):
            sizes += np.array(["".join(row).count("\n") for row in rows], np.int64)
        starts = sizes.cumsum() - sizes
        for start, size in zip(starts[sizes > 1], sizes[sizes > 1], strict=True):
            self._check_quotes(lines[start : start + size], self._lines_read + start + 1)
        return self._batch(starts, pa.array(rows, CELLS), sizes.sum()), "".join(lines[sizes.sum() :])

    def _batch(self, starts: np.ndarray, cells: pa.Array, lines: int) -> pa.RecordBatch:
        numbers = starts + self._lines_read + 1
        self._lines_read += lines
        return pa.record_batch([numbers, cells], ["line", "cells"])

    def _check_quotes(self, lines: list[str], number: int) -> None:
        """A stray quote within one line is harmless. One that is closed lines later, or never, swallows rows."""
        try:
            next(_reader(lines, self._delimiter, strict=True))
            filled = [line for line in lines if line.strip()]
            whole_rows = all(len(self._between_cells.findall(line)) == self._width - 1 for line in filled)
            swallows = whole_rows and self._width > 1 and len(filled) + self._width > 4
        except csv.Error:
            swallows = True
        if swallows and len(lines) > 1:
            raise PolyrecError(
                f"{self._file}, line {number}: a quote is opened and not closed on this line, which "
                'hides the rows below it. Put the cell in quotes, and write a quote inside it as "".'
            )


def _may_go_on(block: str) -> bool:
    last_cell = block.rstrip("\n").rpartition("\t")[2]
    return last_cell.startswith('"') and last_cell.count('"') % 2 == 1


def _unquoted(cell: str) -> str:
    return quoted[1].replace('""', '"') if '"' in cell and (quoted := _QUOTED.fullmatch(cell)) else cell
