"""Exports of products. Where a product spans several rows, `variants` joins them by these fields:

row_kind        product, variant, picture, stock (at one `location`), rule (a variant's price), view (a translation)
product         what the rows of one product share; empty for that of the row above
members         other values of `product`, joined by |, whose rows are this product's variants
listed          whether the product can be found in the shop; only its main row counts
tracking        none, or product if the variants share its stock
cover, picture  the product's main picture, and any of them
base_price      with surcharge, discount_amount, discount_percent, item.sale_price, sale_from and sale_until
"""

from polyrec.ingest.platforms.platform import REST, Platform, options

EVERYTHING = ".*"
_SHOPIFY_VARIANT = {
    "item_id": "unguarded({Variant SKU|SKU})",
    "product": "{Handle|URL handle}",
    "title": "{Title}",
    **options(
        lambda n: f"nullif({{Option{n} Name}}, 'Title')", lambda n: f"nullif({{Option{n} Value}}, 'Default Title')"
    ),
}
_SHOPIFY_MARKS = ("Handle|URL handle", "Variant SKU|SKU", "Variant SKU|Option1 Value")
_MAGENTO_UNTRACKED = "{manage_stock} = '0'"  # an export writes the shop's setting here where a product follows it
_WIX_MEDIA = "'https://static.wixstatic.com/media/'"
_BIGCOMMERCE_KIND = "lower({Item|Item Type})"
_BIGCOMMERCE_IMAGE = "{Internal Image URL (Export)|Image URL (Import)|Product Image URL - 1|Product Image File - 1}"
_PRESTASHOP_PRICE = """Price (tax incl.)|Price tax included|Price (tax excl.)|Price tax excluded
    |Price tax excluded or Price tax included"""


def _magento_attribute(name: str) -> str:
    return f"coalesce({{{name}}}, captured({{additional_attributes}}, '(?:^|,){name}=\"?([^,\"]*)'))"


def _of_bigcommerce_product(value: str) -> str:
    return f"if({_BIGCOMMERCE_KIND} = 'product', {value}, NULL)"


def _bigcommerce_option(n: int, part: int) -> str:
    """Newer exports write `Type=Swatch|Name=Color|Value=Red[#f00]`, and older ones `[CS]Color=Red:#f00`."""
    newer = rf"regexp_extract_all({{Options}}, 'Name=(.*?)\|Value=(.*?)(?:\[.*?\])?\s*(?:Type=|$)', {part})[{n}]"
    older = rf"regexp_extract_all({{Product Name}}, '\[[A-Z]+\]([^=]*)=([^,:]*)', {part})[{n}]"
    return f"CASE {_BIGCOMMERCE_KIND} WHEN 'variant' THEN {newer} WHEN 'sku' THEN {older} END"


def _shopify_inventory(mark: str, fields: dict[str, str]) -> Platform:
    return Platform(
        "Shopify's inventory",
        "items",
        marks=(*_SHOPIFY_MARKS, mark),
        lacks="Variant SKU|Variant Price|Price|Status|Published|Type|Vendor|Inventory quantity",
        fields=_SHOPIFY_VARIANT | {"row_kind": "'stock'", "customs": "{HS Code|COO}"} | fields,
        left_out=EVERYTHING,
        named_by_title=True,
    )


PRODUCT_PLATFORMS = (
    _shopify_inventory(
        "Location",
        {
            "location": "{Location}",
            "stock": "coalesce(count_of({Available (not editable)|Available|On hand (current)|On hand}), 0)",
        },
    ),
    # With a column for each location.
    _shopify_inventory("HS Code|COO", {"stock": f"coalesce(list_sum([count_of(cell) FOR cell IN {REST}]), 0)"}),
    Platform(
        "Shopify's products",
        "items",
        marks=_SHOPIFY_MARKS,
        fields=_SHOPIFY_VARIANT
        | {
            "row_kind": "if({Variant SKU|SKU|Title|Option1 Value|Variant Price|Price} IS NULL, 'picture', 'variant')",
            "description": "without_html({Body (HTML)|Description})",
            "category": "coalesce({Type}, nullif(parts({Product Category}, '>')[-1], 'Uncategorized'))",
            "status": "{Status}",
            "active": "{Published|Published on online store}",
            "tracking": "if({Variant Inventory Tracker|Inventory tracker} IS NULL, 'none', 'own')",
            "stock": "unguarded({Variant Inventory Qty|Inventory quantity})",
            "backorder": "{Variant Inventory Policy|Continue selling when out of stock}",
            "picture": "{Image Src|Product image URL}",
            "image_url": "{Variant Image|Variant image URL}",
            "item.vendor": "{Vendor}",
            "item.tags": "as_list({Tags}, ',')",
            "item.price": "{Variant Price|Price}",
            "item.compare_at_price": "{Variant Compare At Price|Compare-at price}",
        },
        left_out=EVERYTHING,
        named_by_title=True,
    ),
    Platform(
        "WooCommerce's products",
        "items",
        marks=("ID|SKU", "Regular price", "Parent|Visibility in catalog|Published"),
        lacks="Price",
        fields={
            "item_id": "unguarded({SKU})",
            "row_kind": "if(contains({Type}, 'variation') OR {Parent} IS NOT NULL, 'variant', 'product')",
            "product": "coalesce(unguarded({Parent|SKU}), 'id:' || {ID}, 'line ' || line)",
            "members": "'id:' || {ID}",
            "item.id": "{ID}",
            "description": "without_html({Description|Short description})",
            "item.short_description": "without_html({Short description})",
            "category": "as_categories(list_filter(parts({Categories}, ','), lambda name: name <> 'Uncategorized'))",
            "item.tags": "as_list({Tags}, ',')",
            "image_url": "parts({Images}, ',')[1]",
            "active": "replace(unguarded({Published}), '2', '0')",  # 0 is private, -1 a draft and 2 pending
            "listed": "lower({Visibility in catalog}) <> 'hidden'",
            "stock": "if_number(unguarded({Stock}))",
            "tracking": "if({Stock} = 'parent', 'product', 'own')",
            "base_price": "{Regular price}",
            "item.sale_price": "{Sale price}",
            "sale_from": "{Date sale price starts}",
            "sale_until": "{Date sale price ends}",
            **options(lambda n: f"{{Attribute {n} name}}", lambda n: f"{{Attribute {n} value(s)}}"),
        },
        left_out=r"(meta|download|attribute|tax)_.*|purchase_note|position|low_stock_amount|allow_customer_reviews",
    ),
    Platform(
        "Magento's products",
        "items",
        marks=("sku", "store_view_code|attribute_set_code|product_online"),
        fields={
            "row_kind": "if({store_view_code} IS NULL, if({sku} IS NULL, 'picture', 'product'), 'view')",
            "item_id": "{sku}",
            "product": "{sku}",
            "members": r"""array_to_string(
                regexp_extract_all({configurable_variations}, '(?:^|\|)sku=([^,|]+)', 1), '|')""",
            "description": "without_html({description|short_description})",
            # Each path starts with the store's root.
            "category": r"""as_categories([as_path(parts(regexp_replace(path, '^[^/]*/|^Default Category$', ''), '/'))
                FOR path IN parts({categories}, ',')])""",
            "image_url": "as_url(nullif({base_image|small_image}, 'no_selection'), '/media/catalog/product/')",
            "active": "replace({product_online}, '2', '0')",
            "listed": "lower({visibility}) NOT IN ('not visible individually', '1')",
            "available": f"if({_MAGENTO_UNTRACKED}, '1', {{is_in_stock}})",
            "stock": "{qty}",
            "tracking": f"""if({{product_type}} IN ('configurable', 'grouped', 'bundle')
                OR {_MAGENTO_UNTRACKED}, 'none', 'own')""",
            "backorder": "{allow_backorders}",
            "base_price": "{price}",
            "item.sale_price": "{special_price}",
            "sale_from": "{special_price_from_date}",
            "sale_until": "{special_price_to_date}",
            **{f"item.{name}": _magento_attribute(name) for name in ("color", "size", "manufacturer", "material")},
        },
        left_out=r"(use_config|meta|custom|map|msrp|bundle|is|enable|additional|configurable|downloadable|gift)_.*"
        r"|.*_(image|label|qty|increments|position|container|in|update|layout|page|below|id)|updated_at|tax_class_name",
        date_order="month-first",
    ),
    Platform(
        "PrestaShop's combinations",
        "items",
        marks=("Product ID", "Attribute (Name:Type:Position)"),
        fields={
            "row_kind": "'variant'",
            "item_id": "{Reference}",
            "product": "{Product ID}",
            "surcharge": "{Impact on price}",
            "stock": "{Quantity}",
            "image_url": "parts({Image URLs (x,y,z...)|Image URL}, ',')[1]",
            **options(
                lambda n: f"split_part(parts({{Attribute (Name:Type:Position)}}, ',')[{n}], ':', 1)",
                lambda n: f"split_part(parts({{Value (Value:Position)}}, ',')[{n}], ':', 1)",
            ),
        },
        left_out=EVERYTHING,
    ),
    Platform(
        "PrestaShop's products",
        "items",
        marks=(_PRESTASHOP_PRICE, "Reference|Active (0/1)", "Name"),
        fields={
            "row_kind": "'product'",
            "item_id": "{Product ID|ID|Reference}",
            "product": "coalesce({Product ID|ID|Reference}, 'line ' || line)",
            "item.reference": "{Reference}",
            "description": "without_html({Description|Summary|Short description})",
            # Every product may be in Home, the root, so that must not be the one that counts for diversity.
            "category": r"as_categories(parts(regexp_replace({Categories (x,y,z...)}, '^Home,(.+)', '\1,Home'), ','))",
            "image_url": "parts({Image URLs (x,y,z...)|Image}, ',')[1]",
            # In the catalogue page's export of some versions, Status is the sold-out badge.
            "active": """coalesce({Active (0/1)|Active},
                if(bool_and(({Status} = '1') = (count_of({Quantity}) <= 0)) OVER (), NULL, {Status}))""",
            "listed": """{Visibility} IS DISTINCT FROM 'none'
                AND {Available for order (0 = No, 1 = Yes)|Available for order (0/1)} IS DISTINCT FROM '0'""",
            "stock": "{Quantity}",
            "backorder": "{Action when out of stock|Out of stock action|Out of stock} = '1'",
            "base_price": f"{{{_PRESTASHOP_PRICE}}}",
            "discount_amount": "{Discount amount}",
            "discount_percent": "{Discount percent}",
            "sale_from": "{Discount from (yyyy-mm-dd)}",
            "sale_until": "{Discount to (yyyy-mm-dd)}",
            "item.tags": "as_list({Tags (x,y,z...)}, ',')",
        },
        left_out="(?!(manufacturer|brand|supplier|condition|weight|ean13|upc|url_rewritten)$).*",
    ),
    Platform(
        "BigCommerce's products",
        "items",
        marks=("Item|Item Type", "SKU|Product Code/SKU", "Inventory Tracking|Is Visible|Product Code/SKU"),
        fields={
            "row_kind": f"""CASE WHEN {_BIGCOMMERCE_KIND} IN ('variant', 'sku') THEN 'variant'
                WHEN {_BIGCOMMERCE_KIND} IN ('product', 'rule') THEN {_BIGCOMMERCE_KIND} ELSE 'picture' END""",
            "item_id": "coalesce({SKU|Product Code/SKU}, " + _of_bigcommerce_product("{ID|Product ID}") + ")",
            "product": _of_bigcommerce_product("coalesce({ID|Product ID}, 'line ' || line)"),
            "title": _of_bigcommerce_product("{Name|Product Name}"),
            "description": "without_html({Description|Product Description})",
            "category": "as_categories([as_path(parts(path, '/')) FOR path IN parts({Categories|Category}, ';')])",
            "image_url": "{Variant Image URL}",
            "cover": f"if(yes_or_no({{Image is Thumbnail}}), {_BIGCOMMERCE_IMAGE}, NULL)",
            "picture": _BIGCOMMERCE_IMAGE,
            "listed": "yes_or_no({Is Visible|Product Visible?})",
            "active": "{Allow Purchases?}",
            "tracking": _of_bigcommerce_product("replace(lower({Inventory Tracking|Track Inventory}), 'by ', '')"),
            "stock": "{Current Stock|Current Stock Level|Stock Level}",
            "base_price": r"unless_zero(captured({Price}, '^(?:\[FIXED\])?([^\[]*)$'))",
            "surcharge": r"captured(replace({Price}, '[REMOVE]', '[ADD]-'), '^\[ADD\]([^%]*)$')",
            "item.sale_price": "unless_zero({Sale Price})",
            "item.brand": "{Brand Name|Brand ID}",
            "item.url": "{Product URL}",
            **options(lambda n: _bigcommerce_option(n, 1), lambda n: _bigcommerce_option(n, 2)),
        },
        left_out="(?!(product_)?(weight|condition)$|search_keywords$|retail_price$).*",
    ),
    Platform(
        "Wix's products",
        "items",
        marks=("handleId|handle", "fieldType"),
        fields={
            "row_kind": "replace(lower({fieldType}), 'media', 'picture')",
            "item_id": "if(lower({fieldType}) = 'product', {sku|handleId|handle}, {sku})",
            "product": "{handleId|handle}",
            "description": "without_html({description|plainDescription})",
            "category": "as_categories(parts({collection|categorySlugs}, ';'))",
            "picture": f"as_url(parts({{productImageUrl|media}}, ';')[1], {_WIX_MEDIA})",
            "active": "{visible}",
            "available": "if_word({inventory})",
            "stock": "if_number({inventory})",
            "backorder": "{preOrderEnabled}",
            "base_price": "{price}",
            "surcharge": "{surcharge}",
            "discount_amount": "if(upper({discountMode}) = 'AMOUNT', {discountValue}, NULL)",
            "discount_percent": "if(upper({discountMode}) = 'PERCENT', {discountValue}, NULL)",
            "item.compare_at_price": "{strikethroughPrice}",
            **options(
                lambda n: f"{{productOptionName{n}}}",
                lambda n: (
                    f"""regexp_replace({{productOptionDescription{n}|productOptionChoices{n}}},
                        '(?i)(#|rgb)[^:]*:', '', 'g')"""
                ),
            ),
        },
        left_out="(?!(brand|ribbon|weight)$).*",
    ),
    Platform(
        "a Google or Meta feed",
        "items",
        marks=("id", "availability", "link|image_link|condition|product_type|google_product_category"),
        lacks="item_id|sku|product_id",
        fields={
            "item_id": "{id}",
            "category": "{category|product_type|google_product_category|fb_product_category}",
            "item.google_product_category": "{google_product_category}",
            "image_url": "{image_link}",
            "stock": "{quantity_to_sell_on_facebook|inventory}",
            "active": "lower({visibility}) <> 'staging'",
        },
        left_out="(shipping|tax)(_.*)?|.*additional_image_link",
    ),
    Platform(
        "Gorse's items",
        "items",
        marks=("ItemId", "IsHidden"),
        fields={"available": "NOT yes_or_no({IsHidden})", "published_at": "{Timestamp}", "description": "{Comment}"},
    ),
)
