"""A text file, plain or gzipped, as blocks of whole lines."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from polyrec.core.errors import PolyrecError
from polyrec.core.progress import report_progress
from polyrec.ingest.formats.source import File
from polyrec.ingest.options import MAX_ROW_CHARACTERS

BLOCK_CHARACTERS = 1 << 17


@contextmanager
def unpacked(file: File) -> Iterator[tuple[gzip.GzipFile | io.BufferedReader, io.BufferedReader]]:
    """The file's content, and the file as it is stored."""
    try:
        with file.path.open("rb") as stored:
            yield gzip.GzipFile(fileobj=stored) if file.path.suffix.lower() == ".gz" else stored, stored
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise PolyrecError(f"{file} is not a complete gzip file ({error}). Export or copy it again.") from None


def text_blocks(file: File, encoding: str) -> Iterator[str]:
    """Every kind of line end becomes `\\n`."""
    size = file.path.stat().st_size  # 0 for a pipe
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with unpacked(file) as (content, stored), io.TextIOWrapper(content, codec) as text:
            while block := text.read(BLOCK_CHARACTERS):
                last_line_start = block.rfind("\n") + 1
                block += text.readline(MAX_ROW_CHARACTERS + 1)
                if len(block) - last_line_start - block.endswith("\n") > MAX_ROW_CHARACTERS:
                    raise row_too_long(file)
                report_progress(size and stored.tell(), size)
                yield block
    except LookupError:
        raise PolyrecError(f"--encoding {encoding} is unknown. Try utf-8, cp1252, latin-1 or utf-16.") from None
    except UnicodeError:
        raise PolyrecError(
            f"{file} is not {encoding} text. Name its encoding with --encoding, such as cp1252, latin-1 or utf-16."
        ) from None


def row_too_long(file: File) -> PolyrecError:
    return PolyrecError(
        f"{file} has a row of more than {MAX_ROW_CHARACTERS:,} characters. "
        "Shorten it, or look for a missing line break or closing quote."
    )
