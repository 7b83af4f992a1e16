"""Product feeds in XML, as Google and Meta take them: RSS or Atom, with an element for each item."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

import orjson
import pyarrow as pa
from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.json_lines import LINES, read_json_texts
from polyrec.ingest.formats.source import File, Source
from polyrec.ingest.formats.text import unpacked

ITEM_TAGS = ("item", "entry", "product")
GOOGLE = "base.google.com"
BATCH_ITEMS = 2000
MAX_DEPTH = 3  # below an item; deeper elements are taken as text


def read_xml_feed(connection: DuckDBPyConnection, file: File) -> Source:
    """Each item's place in the feed stands for its line."""
    numbered = enumerate((orjson.dumps(_fields(item)).decode() for item in _items(file)), 1)
    batches = iter(lambda: list(islice(numbered, BATCH_ITEMS)), [])
    source = read_json_texts(
        connection, file, (pa.table(list(zip(*batch, strict=True)), schema=LINES) for batch in batches)
    )
    if not source.columns:
        raise PolyrecError(f"{file} has no <item>, <entry> or <product> elements. Export an RSS or Atom feed, or CSV.")
    return source


def _items(file: File) -> Iterator[Element]:
    """The parser reads no external entity, and refuses internal ones that grow without bound."""
    above: list[Element] = []
    item = None
    try:
        with unpacked(file) as (content, _):
            for event, element in iterparse(content, ("start", "end")):
                if event == "start":
                    if item is None and above and _name(element).lower() in ITEM_TAGS:
                        item = element
                    above.append(element)
                elif above.pop() is item:
                    yield element
                    above[-1].remove(element)
                    item = None
    except (ParseError, ValueError, LookupError) as error:
        raise PolyrecError(f"{file} is not readable XML ({error}). Export it again, in UTF-8.") from None


def _fields(element: Element, depth: int = 0) -> dict[str, Any]:
    """Repeated elements are joined as `a|b`. Google's `g:id` replaces the feed's own `id`."""
    fields: dict[str, Any] = dict(element.attrib)
    for googles in (False, True):
        values: dict[str, list[Any]] = {}
        for child in element:
            if (GOOGLE in child.tag) == googles:
                values.setdefault(_name(child), []).append(_value(child, depth + 1))
        for name, repeats in values.items():
            texts = dict.fromkeys(value for value in repeats if isinstance(value, str))
            fields[name] = "|".join(texts) if texts else repeats[0]
    return fields


def _value(element: Element, depth: int) -> str | dict[str, Any]:
    is_text = not len(element) or depth >= MAX_DEPTH or _name(element) in ("description", "summary", "content", "title")
    return ("".join(element.itertext()).strip() or element.get("href", "")) if is_text else _fields(element, depth)


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
