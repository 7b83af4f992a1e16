"""A text file, plain or gzipped, as blocks of whole lines."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from polyrec.core.errors import PolyrecError
from polyrec.ingest.options import MAX_ROW_CHARACTERS

BLOCK_CHARACTERS = 1 << 17


def text_blocks(path: Path, encoding: str) -> Iterator[str]:
    """Every kind of line end becomes `\\n`."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with opener(path, "rt", encoding=codec) as file:
            while block := file.read(BLOCK_CHARACTERS):
                last_line_start = block.rfind("\n") + 1
                block += file.readline(MAX_ROW_CHARACTERS + 1)
                if len(block) - last_line_start - block.endswith("\n") > MAX_ROW_CHARACTERS:
                    raise row_too_long(path)
                yield block
    except LookupError:
        raise PolyrecError(f"--encoding {encoding} is unknown. Try utf-8, cp1252, latin-1 or utf-16.") from None
    except UnicodeError:
        raise PolyrecError(
            f"{path} is not {encoding} text. Name its encoding with --encoding, such as cp1252, latin-1 or utf-16."
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise PolyrecError(f"{path} is not a complete gzip file ({error}). Export or copy it again.") from None


def row_too_long(path: Path) -> PolyrecError:
    return PolyrecError(
        f"{path} has a row of more than {MAX_ROW_CHARACTERS:,} characters. "
        "Shorten it, or look for a missing line break or closing quote."
    )
