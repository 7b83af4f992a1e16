"""How a platform's export is described, and how a description claims a source's columns."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from polyrec.ingest.columns.layout import Layout
from polyrec.ingest.columns.names import squeezed

_REFERENCE = re.compile(r"\{([^{}]+)\}")
REST = "{...}"


@dataclass(frozen=True)
class Platform:
    """`fields` holds SQL in which `{A|B}` is the first of those columns' cells that is not empty.

    `_#` in a name stands for a version's digits, and REST for the list of the cells that no other field reads.
    A field whose columns are all absent is left to the usual names.
    """

    name: str
    table: str
    marks: tuple[str, ...]  # columns that the export has, each perhaps as `A|B`
    fields: Mapping[str, str]
    lacks: str = ""  # columns that it never has
    left_out: str | None = None  # a pattern for the names of other columns that are no attributes
    tracks_everything: bool = False  # so that many of its rows name no item
    named_by_title: bool = False  # whether its orders know a variant without a SKU by its title and options
    date_order: str | None = None  # where no date settles it


def options(name: Callable[[int], str], value: Callable[[int], str]) -> dict[str, str]:
    """The fields for a variant's options, such as its size, from the SQL for the name and value of the nth."""
    return {f"option{n}_{part}": sql(n) for n in (1, 2, 3) for part, sql in (("name", name), ("value", value))}


def define_platform_macros(connection: DuckDBPyConnection) -> None:
    connection.execute(
        r"""
        -- Exports put an apostrophe before a cell that a spreadsheet would take for a number or a formula.
        CREATE MACRO unguarded(text) AS regexp_replace(text, '^''([\d=+@-])', '\1');
        CREATE MACRO parts(text, mark) AS [
            trim(replace(part, chr(1), mark)) FOR part IN string_split(replace(text, '\' || mark, chr(1)), mark)
            IF trim(part) <> ''];
        CREATE MACRO as_list(text, mark) AS to_json(parts(text, mark));
        CREATE MACRO as_categories(paths) AS nullif(array_to_string(paths, '|'), '');
        CREATE MACRO as_path(names) AS nullif(array_to_string(names, ' > '), '');
        CREATE MACRO captured(text, pattern) AS nullif(trim(regexp_extract(text, pattern, 1)), '');
        CREATE MACRO as_url(text, base) AS CASE WHEN contains(text, '//') THEN text ELSE base || ltrim(text, '/') END;
        CREATE MACRO unless_zero(text) AS CASE WHEN regexp_matches(text, '[1-9]') THEN text END;
        CREATE MACRO if_number(text) AS CASE WHEN regexp_matches(text, '\d') THEN text END;
        CREATE MACRO if_word(text) AS CASE WHEN NOT regexp_matches(text, '\d') THEN text END;
        CREATE MACRO count_of(text) AS try_cast(regexp_replace(unguarded(text), '[.,](\d{3})\b', '\1', 'g') AS DOUBLE);
        CREATE MACRO without_html(text) AS nullif(trim(regexp_replace(replace(regexp_replace(
            text, '(?s)<(style|script)\b.*?</(style|script)>|</?[a-zA-Z!][^>]*>|&nbsp;|\\n', ' ', 'g'),
            '&amp;', '&'), '\s+', ' ', 'g')), '');
        """
    )


def claim_columns(layout: Layout, table: str, platforms: Iterable[Platform]) -> Platform | None:
    """The first of the platforms whose export the source is. Its fields are then in the layout."""
    names = [squeezed(column) for column in layout.columns]
    for platform in platforms:
        marked = platform.table == table and all(_places(names, mark) for mark in platform.marks)
        if marked and not (platform.lacks and _places(names, platform.lacks)):
            for field, template in sorted(platform.fields.items(), key=lambda entry: REST in entry[1]):
                _derive(layout, names, field, template)
            return platform
    return None


def _derive(layout: Layout, names: list[str], field: str, template: str) -> None:
    used: list[int] = []

    def cells(reference: re.Match[str]) -> str:
        rest = reference[0] == REST
        places = [place for place in layout.unused() if names[place]] if rest else _places(names, reference[1])
        used.extend(places)
        listed = ", ".join(map(layout.text, places)) or "NULL::VARCHAR"
        return f"[{listed}]" if rest else f"coalesce({listed})"

    expression = _REFERENCE.sub(cells, template)
    if used or expression == template:
        layout.derive(field, f"({expression})::VARCHAR", list(dict.fromkeys(used)))


def _places(names: list[str], alternatives: str) -> list[int]:
    patterns = (r"\d*".join(map(squeezed, re.split("(?<=_)#", name))) for name in alternatives.split("|"))
    return [place for pattern in patterns for place, name in enumerate(names) if re.fullmatch(pattern, name)]
