"""Makes one full row of each thing that can be sold, where an export spreads a product over several rows."""

from polyrec.ingest.columns.names import ITEM, ROLES, attribute_name
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, identifier
from polyrec.ingest.values.numbers import number_column

_OPTIONS = [(f"option{n}_name", f"option{n}_value") for n in (1, 2, 3)]
_SALE = (ITEM + "sale_price", "sale_from", "sale_until")
# What a variant takes from the first of its product's rows. A row for the product itself gives it much more.
_OF_THE_PRODUCT = (
    *("title", "description", "category", "status", "active", "tracking", ITEM + "vendor", ITEM + "tags"),
    *(name for name, _ in _OPTIONS),
)
_NEVER_INHERITED = ("item_id", "row_kind", "product", "members", "stock", "other_id", *(value for _, value in _OPTIONS))
_NEEDED = (
    *("item_id", "product", "members", "listed", "cover", "picture", "base_price", "surcharge", "stock", "location"),
    *("available", "backorder", "image_url", "group_id", *_OF_THE_PRODUCT, *(value for _, value in _OPTIONS)),
)
_OPTION_VALUES = f"nullif(concat_ws(' / ', {', '.join(value for _, value in _OPTIONS)}), '')"
MAX_OPTION_NAMES = 50


def join_variants(rows: Rows) -> None:
    """`products` describes the fields that this works from. Other rows, and broken ones, stay as they are."""
    connection, joined = rows.connection, "row_kind IS NOT NULL AND problem IS NULL"
    price = number_column(rows, "base_price")
    has_stock = "stock" in rows.fields
    for name in _NEEDED:
        rows.add_field(name)
    connection.execute(
        f"""CREATE TABLE variants AS SELECT * REPLACE (
            last_value(product IGNORE NULLS) OVER (PARTITION BY part ORDER BY position) AS product
        ), {price} AS price_number FROM {rows.name} WHERE {joined};
        DELETE FROM {rows.name} WHERE {joined}"""
    )
    for step in (
        _MEMBERS,
        _inherited(rows),
        _named(rows),
        _WITH_STOCK_AND_RULES,
        _products_from_variants(rows),
        _APART,
    ):
        connection.execute(f"CREATE OR REPLACE TABLE variants AS {step}")
    unnamed, untold = fetch_row(
        connection,
        "SELECT count_if(item_id IS NULL AND product_is_named), bool_or(tracking = 'own') FROM variants",
    )
    if unnamed:
        rows.notes.append(f"rows without an id of their own, for which the rest of their product stands: {unnamed:,}")
    if untold and not has_stock and any(platform.named_by_title for platform in rows.platforms):
        rows.notes.append("stock is not in this export: add Shopify's inventory export to --items")
    connection.execute(
        f"""INSERT INTO {rows.name} BY NAME SELECT part, position, {", ".join(map(identifier, rows.fields))}
        FROM variants WHERE item_id IS NOT NULL OR NOT product_is_named;
        DROP TABLE variants"""
    )
    _options_as_attributes(rows)


_MEMBERS = """
    WITH owners AS (
        SELECT member, arg_min(product, position) AS owner
        FROM (SELECT unnest(string_split(members, '|')) AS member, product, position FROM variants)
        WHERE member <> product GROUP BY member)
    SELECT variants.* REPLACE (
        coalesce(owner, product) AS product,
        if(owner IS NOT NULL AND row_kind = 'product', 'variant', row_kind) AS row_kind
    ) FROM variants LEFT JOIN owners ON member = product"""


def _inherited(rows: Rows) -> str:
    """`main` is the product's own row, else the first that has a title."""
    inherited = {}
    for name in rows.fields:
        column = identifier(name)
        when = "true" if name in _OF_THE_PRODUCT else "main.row_kind = 'product' AND own.row_kind = 'variant'"
        when += " AND own.base_price IS NULL" if name in _SALE else ""
        if name not in _NEVER_INHERITED:
            inherited[name] = f"coalesce(own.{column}, if({when}, main.{column}, NULL))"
    hidden = "yes_or_no(main.active) IS false OR yes_or_no(main.listed) IS false"
    inherited |= {
        "active": f"if({hidden}, 'no', {inherited['active']})",
        "image_url": f"coalesce({inherited['image_url']}, if(own.row_kind = 'stock', NULL, pictures.url))",
        "stock": f"if({inherited['tracking']} = 'product', main.stock, own.stock)",
        "group_id": "coalesce(own.group_id, if(has_variants AND main.row_kind = 'product', main.item_id, NULL), "
        "if(has_variants, own.product, NULL))",
    }
    return f"""
        WITH main AS (
            FROM variants WHERE row_kind NOT IN ('picture', 'rule') QUALIFY row_number() OVER (PARTITION BY product
                ORDER BY row_kind <> 'product', row_kind <> 'variant', title IS NULL, part DESC, position) = 1),
        pictures AS (
            SELECT product, coalesce(arg_min(cover, position), arg_min(picture, position)) AS url,
                bool_or(row_kind = 'variant') AS has_variants FROM variants GROUP BY product)
        SELECT own.* REPLACE ({", ".join(f"{value} AS {identifier(name)}" for name, value in inherited.items())})
        FROM variants AS own LEFT JOIN main USING (product) LEFT JOIN pictures USING (product)
        WHERE own.row_kind <> 'picture'"""


def _named(rows: Rows) -> str:
    by_title = f"title || coalesce(' - ' || {_OPTION_VALUES}, '')"
    name = by_title if any(platform.named_by_title for platform in rows.platforms) else "NULL"
    return f"SELECT * REPLACE (coalesce(item_id, {name}) AS item_id) FROM variants"


# A stock row of a variant that is not otherwise there stays, to update an item that an earlier import brought.
_WITH_STOCK_AND_RULES = """
    WITH details AS (
        SELECT product, item_id, sum(stock::DOUBLE) FILTER (row_kind = 'stock')::BIGINT::VARCHAR AS stock,
            arg_min(base_price, position) FILTER (row_kind = 'rule') AS base_price,
            arg_min(surcharge, position) FILTER (row_kind = 'rule') AS surcharge
        FROM (FROM variants WHERE row_kind IN ('stock', 'rule')
              QUALIFY part = max(part) OVER (PARTITION BY product, item_id, location))
        GROUP BY product, item_id)
    SELECT own.* REPLACE (
        if(tracking = 'none', NULL, coalesce(details.stock, own.stock)) AS stock,
        if(tracking = 'none' AND backorder IS NOT NULL, 'yes', backorder) AS backorder,
        coalesce(details.base_price, own.base_price) AS base_price,
        coalesce(details.surcharge, own.surcharge) AS surcharge
    ) FROM variants AS own LEFT JOIN details USING (product, item_id) WHERE row_kind <> 'rule'"""


def _products_from_variants(rows: Rows) -> str:
    """A product with variants can be sold while one of them can. If it has no price, it takes the cheapest one's."""
    prices = [identifier(name) for name in ("base_price", *_SALE) if name in rows.fields]
    return f"""
        WITH judged AS (
            SELECT *, NOT is_draft(active, status) AS is_live, is_live AND coalesce(
                yes_or_no(available), count_of(stock) > 0 OR yes_or_no(backorder) IS true, true) AS sells
            FROM variants),
        parents AS (
            SELECT product, 'product' AS row_kind, true AS is_parent, bool_or(sells) AS any_sells,
                arg_min(struct_pack({", ".join(prices)}), price_number) AS cheapest
            FROM judged WHERE judged.row_kind = 'variant' GROUP BY product)
        SELECT judged.* REPLACE (
            if(is_parent, any_sells::VARCHAR, available) AS available,
            if(is_parent AND tracking IS DISTINCT FROM 'product', NULL, stock) AS stock,
            {", ".join(f"if(is_parent, NULL, {value}) AS {value}" for _, value in _OPTIONS)},
            {", ".join(f"if(is_parent AND base_price IS NULL, cheapest.{name}, {name}) AS {name}" for name in prices)}
        ) FROM judged LEFT JOIN parents USING (product, row_kind)"""


# Of the products that share an id, a live one keeps it, and the others add their own name to it.
_APART = """
    WITH chosen AS (
        FROM variants QUALIFY item_id IS NULL OR row_number() OVER (PARTITION BY product, item_id
            ORDER BY row_kind IN ('view', 'stock'), row_kind <> 'product', part DESC, NOT sells, position) = 1)
    SELECT * REPLACE (
        if(product = first_value(product) OVER (PARTITION BY item_id ORDER BY NOT is_live, length(product), product),
           item_id, item_id || coalesce(' (' || product || ')', '')) AS item_id
    ), count(item_id) OVER (PARTITION BY product) > 0 AS product_is_named FROM chosen"""


def _options_as_attributes(rows: Rows) -> None:
    """The option Size with the value M gives the attribute size = M."""
    names = rows.connection.execute(
        f"""SELECT name FROM (SELECT unnest([{", ".join(name for name, _ in _OPTIONS)}]) AS name FROM {rows.name})
        WHERE name IS NOT NULL GROUP BY name ORDER BY count(*) DESC, name LIMIT {MAX_OPTION_NAMES}"""
    ).fetchall()
    taken = {*rows.fields, ITEM, ITEM + "price", *(ITEM + role for role in ROLES["items"])}
    for (name,) in names:
        if (attribute := ITEM + attribute_name(name)) not in taken:
            rows.add_field(attribute)
            cases = " ".join(f"WHEN {option} THEN {value}" for option, value in _OPTIONS)
            column = identifier(attribute)
            rows.connection.execute(f"UPDATE {rows.name} SET {column} = CASE ? {cases} ELSE {column} END", [name])
