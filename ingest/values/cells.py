"""The spellings of nothing, yes and no."""

from duckdb import DuckDBPyConnection

from polyrec.core.schema.values import MAX_TEXT_LENGTH
from polyrec.ingest.sql import one_of

BLANK = r"[\pZ\p{Cc}\x{feff}]"
YES = "true t yes y on x ja oui si sí wahr vrai available instock active enabled published continue notify"
YES_SOON = "preorder backorder onbackorder limitedavailability availablefororder"
NO = "false f no n off nein non falsch faux unavailable notavailable outofstock soldout deny pending"
WITHDRAWN = "draft archived inactive disabled unpublished unlisted hidden private deleted discontinued trash"
# What stands for a missing number or time. Text keeps these as they are, and `ids` has its own rules.
PLACEHOLDERS = "na n/a nan null none nil nat - – — ? inf -inf infinity #n/a #value! #div/0! #ref! #name? #num!"  # noqa: RUF001


def define_cell_macros(connection: DuckDBPyConnection) -> None:
    word = "regexp_replace(lower(text), '^https?://schema.org/|[ _-]', '', 'g')"
    connection.execute(
        f"""
        CREATE MACRO cell_text(cell) AS CASE
            WHEN unicode(cell) BETWEEN 33 AND 126 AND unicode(cell[-1]) BETWEEN 33 AND 126 AND cell <> '\\N' THEN cell
            WHEN cell <> '\\N' THEN nullif(regexp_replace(cell, '^{BLANK}+|{BLANK}+$', '', 'g'), '') END;
        CREATE MACRO plain_text(text) AS replace(nfc_normalize(left(text, {MAX_TEXT_LENGTH})), chr(160), ' ');
        CREATE MACRO is_placeholder(text) AS {one_of("lower(text)", PLACEHOLDERS.split())};
        CREATE MACRO is_withdrawn(text) AS {one_of(word, [*WITHDRAWN.split(), "soldout", "outofstock", "unavailable"])};
        CREATE MACRO json_number(number) AS regexp_replace(number::VARCHAR, '\\.0$', '')::JSON;
        CREATE MACRO yes_or_no(text) AS CASE
            WHEN regexp_full_match(text, '\\d+([.,]0+)?') THEN regexp_matches(text, '[1-9]')
            WHEN regexp_full_match(text, '''?[-\u2212(][\\d.,]+\\)?|[\\d.,]+-') THEN false
            WHEN {one_of(word, f"{YES} {YES_SOON}".split())} THEN true
            WHEN {one_of(word, f"{NO} {WITHDRAWN}".split())} THEN false END;
        CREATE MACRO is_draft(active, status) AS yes_or_no(active) IS false OR is_withdrawn(status) IS true;
        CREATE MACRO json_elements(value) AS if(json_type(value) = 'ARRAY', json_extract(value, '$[*]'), [value]);
        """
    )
