"""The file that a mailing tool reads."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from polyrec.core.errors import PolyrecError
from polyrec.core.home import replacing
from polyrec.core.spreadsheet import as_text_cell
from polyrec.pipeline.catalogue.fields import shown

SCORE_DIGITS = 4
_WRITERS = {".csv": pyarrow.csv.CSVWriter, ".parquet": pyarrow.parquet.ParquetWriter}


@dataclass(frozen=True)
class Output:
    path: Path

    def __post_init__(self) -> None:
        if self.path.suffix.lower() not in _WRITERS or not self.path.parent.is_dir():
            raise PolyrecError(f"Cannot write {self.path}. Name a .csv or .parquet file in a folder that exists.")

    @cached_property
    def _is_csv(self) -> bool:
        return self.path.suffix.lower() == ".csv"

    def cell(self, value: Any) -> str | None:
        """A value or a column's name as text. In a CSV file, only a number may start as a formula does."""
        text = shown(value)
        if text and not isinstance(value, int | float) and self._is_csv:
            return as_text_cell(text)
        return text

    def write(self, tables: Iterator[pa.Table]) -> None:
        """The file appears whole or not at all."""
        first, writer_type = next(tables), _WRITERS[self.path.suffix.lower()]
        with replacing(self.path) as temporary, writer_type(str(temporary), first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)
