"""The types of events, and what analytics tools and other recommenders call them. Imports and live events share it."""

import re
from collections.abc import Mapping
from functools import lru_cache

PURCHASE = "purchase"
DISLIKE = "dislike"
# An event of weight 0 is kept, but is no positive example and no part of a history.
EVENT_WEIGHTS = {
    **{"view": 1.0, "click": 1.0, "like": 2.0, "cart": 3.0, PURCHASE: 5.0},
    **{"remove": 0.0, "refund": 0.0, "impression": 0.0},
}

# Per platform, its names for each of our types. Case, spacing and punctuation do not matter.
PLATFORM_NAMES = {
    "GA4": {
        "view": "view_item",
        "click": "select_item, select_promotion, select_content",
        "like": "add_to_wishlist",
        "cart": "add_to_cart, view_cart, begin_checkout, checkout_progress, add_shipping_info, add_payment_info",
        PURCHASE: "ecommerce_purchase, in_app_purchase",
        "remove": "remove_from_cart, remove_from_wishlist",
        "refund": "purchase_refund",
        "impression": "view_item_list, view_promotion, view_search_results",
    },
    "Segment and RudderStack": {
        "view": "Product Viewed, Viewed Product",
        "click": "Product Clicked, Clicked Product, Promotion Clicked",
        "like": "Product Added to Wishlist, Product Shared",
        "cart": """Product Added, Added Product, Wishlist Product Added to Cart, Cart Viewed, Cart Shared,
            Checkout Started, Checkout Step Viewed, Checkout Step Completed, Payment Info Entered""",
        PURCHASE: "Order Completed, Completed Order",
        "remove": "Product Removed, Removed Product, Product Removed from Wishlist",
        "refund": "Order Refunded, Order Cancelled, Order Canceled",
        # An updated order lists its products again, and must not count as a second purchase.
        "impression": """Product List Viewed, Product List Filtered, Viewed Product Category, Products Searched,
            Promotion Viewed, Order Updated""",
    },
    "Snowplow": {
        "view": "product_view",
        "click": "list_click, promo_click",
        "cart": "checkout_step",
        PURCHASE: "transaction, transaction_item",
        "refund": "trns_error",
        "impression": "list_view, promo_view",
    },
    "RetailRocket": {"cart": "addtocart", PURCHASE: "transaction"},
    "Personalize": {"view": "Watch", "cart": "ViewCart, StartCheckout, UpdateQuantity, ProductQuantityUpdated"},
    "Gorse": {"view": "read", "like": "star"},
    "common": {
        "view": "viewed, detail_view, view_detail, view_content, item_view, item_viewed, view_product, pv",
        "click": "clicked, product_click, item_click",
        "like": "liked, fav, favorite, favourite, wishlist, bookmark",
        "cart": "added_to_cart, product_added_to_cart, cart_add, add_cart, add_to_basket, checkout, initiate_checkout",
        PURCHASE: "purchased, buy, bought, order, ordered, ordered_product, order_placed, checkout_completed",
        DISLIKE: "disliked, thumbs_down, not_interested",
        "remove": """removed, removed_from_cart, product_removed_from_cart, cart_remove, remove_cart,
            remove_from_basket, unlike, unstar""",
        "refund": "refunded, return, returned, cancel, cancelled, canceled",
        "impression": "impressions, product_impression, item_impression",
    },
}
# Events with one of these names mean what their rating says.
RATING_NAMES = ("rating", "rate", "rated", "review", "reviewed", "productreviewed", "productrated")
LIKED_FROM, DISLIKED_UP_TO = 0.8, 0.4  # of a rating's scale


def bare_name(name: str) -> str:
    """`Add to cart`, `add_to_cart` and `AddToCart` all give `addtocart`."""
    return re.sub(r"[\s_.:-]+", "", name.lower())


_TYPES = {name: name for name in (*EVENT_WEIGHTS, DISLIKE)} | {
    bare_name(name): type
    for types in PLATFORM_NAMES.values()
    for type, names in types.items()
    for name in names.split(",")
}


@lru_cache(maxsize=1024)
def canonical_type(name: str | None) -> str | None:
    """Our type for a name as it was sent or stored. An unknown name stays, in lower case; a blank one is None."""
    return _TYPES.get(bare_name(name), name.strip().lower() or None) if name else None


def canonical_type_sql(name: str) -> str:
    """`canonical_type` for DuckDB, where `name` is an expression."""
    names, types = (", ".join(f"'{word}'" for word in words) for words in (_TYPES, _TYPES.values()))
    ours = ", ".join(f"'{type}'" for type in (*EVENT_WEIGHTS, DISLIKE))
    bare = rf"regexp_replace(lower({name}), '[\s_.:-]+', '', 'g')"
    return f"""CASE WHEN {name} IN ({ours}) THEN {name} WHEN {name} IS NOT NULL
        THEN coalesce([{types}][list_position([{names}], {bare})], nullif(lower(trim({name})), '')) END"""


def with_default_weights(weights: Mapping[str, float]) -> dict[str, float]:
    """A weight given under a platform's name is that of our type, unless the type has one under its own name."""
    own_names_last = sorted(weights, key=lambda name: canonical_type(name) == name.strip().lower())
    return EVENT_WEIGHTS | {canonical_type(name) or "": weights[name] for name in own_names_last}
