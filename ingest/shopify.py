"""Shopify's order and product exports, where an order or a product spans several rows."""

from duckdb import DuckDBPyConnection

from polyrec.ingest.layout import ITEM, Layout
from polyrec.ingest.names import attribute_name, matching
from polyrec.ingest.sql import identifier

# Each field's column, under its older and newer names.
Columns = dict[str, tuple[str, ...]]
ORDER_COLUMNS: Columns = {"order_id": ("Name",), "timestamp": ("Created at",), "line_name": ("Lineitem name",)}
PRODUCT_COLUMNS: Columns = {
    "group_id": ("Handle", "URL handle"),
    "title": ("Title",),
    "category": ("Type",),
    "taxonomy": ("Product Category",),
    "status": ("Status",),
    "active": ("Published", "Published on online store"),
    "tracker": ("Variant Inventory Tracker", "Inventory tracker"),
    "stock": ("Variant Inventory Qty", "Inventory quantity"),
    "backorder": ("Variant Inventory Policy", "Continue selling when out of stock"),
    "image_url": ("Image Src", "Product image URL"),
    "variant_image": ("Variant Image", "Variant image URL"),
    ITEM + "vendor": ("Vendor",),
    ITEM + "tags": ("Tags",),
    ITEM + "price": ("Variant Price", "Price"),
    ITEM + "compare_at_price": ("Variant Compare At Price", "Compare-at price"),
} | {f"option{n}_{part}": (f"Option{n} {part}",) for n in (1, 2, 3) for part in ("name", "value")}
SHARED_BY_VARIANTS = (
    *("title", "category", "taxonomy", "status", "active", "image_url", ITEM + "vendor", ITEM + "tags"),
    *("option1_name", "option2_name", "option3_name"),
)


def claim_columns(layout: Layout, columns: list[str], table: str) -> bool:
    """Whether the file is a Shopify export. If so, takes the columns that only Shopify names that way."""
    if table == "events" and (sku := matching(columns, ["Lineitem sku"])):
        known = ORDER_COLUMNS
    elif (
        table == "items"
        and (sku := matching(columns, ["Variant SKU", "SKU"]))
        and matching(columns, PRODUCT_COLUMNS["group_id"])
        and matching(columns, ["Variant SKU", "Option1 Value"])
    ):
        known = PRODUCT_COLUMNS
    else:
        return False
    # Shopify puts an apostrophe before a numeric SKU, to keep it text in a spreadsheet.
    layout.derive("item_id", f"regexp_replace({layout.text(sku[0])}, '^''(\\d)', '\\1')", sku[:1])
    for name, names in known.items():
        if places := matching(columns, names):
            layout.take(name, places[0])
    return True


def complete_orders(connection: DuckDBPyConnection, rows: str, fields: list[str]) -> None:
    """A line without a SKU is known by its name, as in `complete_products`."""
    changes = ["coalesce(item_id, line_name) AS item_id"] if "line_name" in fields else []
    if "order_id" in fields:
        changes.append(f"{_filled_down('order_id')} AS order_id")
    if changes:
        connection.execute(f"CREATE OR REPLACE TABLE {rows} AS SELECT * REPLACE ({', '.join(changes)}) FROM {rows}")


def complete_products(connection: DuckDBPyConnection, rows: str, fields: list[str]) -> list[str]:
    """Leaves one full row per variant, and returns the fields that the table then has."""
    absent = "".join(f", NULL::VARCHAR AS {identifier(name)}" for name in PRODUCT_COLUMNS if name not in fields)
    shared = ", ".join(
        f"coalesce({name}, arg_min({name}, position) OVER (PARTITION BY group_id)) AS {name}"
        for name in map(identifier, SHARED_BY_VARIANTS)
    )
    price = identifier(ITEM + "price")
    tracked = "tracker IS NOT NULL" if "tracker" in fields else "true"
    options = "concat_ws(' / ', nullif(option1_value, 'Default Title'), option2_value, option3_value)"
    connection.execute(
        f"""CREATE OR REPLACE TABLE {rows} AS
        WITH grouped AS (SELECT * REPLACE ({_filled_down("group_id")} AS group_id) {absent} FROM {rows}),
        filled AS (
            SELECT * REPLACE ({shared}) FROM grouped
            -- Any other row holds only a picture.
            QUALIFY coalesce(problem, item_id, grouped.title, option1_value, {price}) IS NOT NULL
        )
        SELECT * REPLACE (
            coalesce(item_id, title || coalesce(' - ' || nullif({options}, ''), '')) AS item_id,
            coalesce(category, nullif(trim(split_part(taxonomy, '>', -1)), 'Uncategorized')) AS category,
            coalesce(variant_image, image_url) AS image_url,
            CASE WHEN {tracked} THEN stock END AS stock,
            to_json(regexp_split_to_array("item.tags", '\\s*,\\s*'))::VARCHAR AS "item.tags"
        ) FROM filled"""
    )
    fields = list(dict.fromkeys([*fields, "category", "image_url"]))
    return fields + _options_as_attributes(connection, rows, fields)


def _options_as_attributes(connection: DuckDBPyConnection, rows: str, fields: list[str]) -> list[str]:
    """`Option1 Name` Size with `Option1 Value` M gives the attribute size = M."""
    names = connection.execute(
        f"""SELECT name FROM (SELECT unnest([option1_name, option2_name, option3_name]) AS name FROM {rows})
        WHERE name <> 'Title' GROUP BY name ORDER BY count(*) DESC, name LIMIT 50"""
    ).fetchall()
    added: list[str] = []
    for (name,) in names:
        attribute = ITEM + attribute_name(name)
        if attribute in fields or attribute in PRODUCT_COLUMNS:
            continue
        column = identifier(attribute)
        if attribute not in added:
            connection.execute(f"ALTER TABLE {rows} ADD COLUMN {column} VARCHAR")
            added.append(attribute)
        cases = " ".join(f"WHEN option{n}_name THEN option{n}_value" for n in (1, 2, 3))
        connection.execute(f"UPDATE {rows} SET {column} = CASE ? {cases} ELSE {column} END", [name])
    return added


def _filled_down(column: str) -> str:
    return f"last_value({column} IGNORE NULLS) OVER (ORDER BY position)"
