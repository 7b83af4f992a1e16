"""Exports of events, orders and customers. Their names for types are in `core.event_names`."""

from polyrec.core import segment
from polyrec.ingest.platforms.platform import Platform


def _segment(*paths: str) -> str:
    """A warehouse has a column for each property."""
    return "{" + "|".join(dict.fromkeys([*paths, *(path.removeprefix("properties.") for path in paths)])) + "}"


_SNOWPLOW = "com_snowplowanalytics_snowplow_ecommerce"
_PRODUCT = f"contexts_{_SNOWPLOW}_product_#"

EVENT_PLATFORMS = (
    Platform(
        "Shopify's orders",
        "events",
        marks=("Lineitem sku",),
        fields={
            "item_id": "coalesce(unguarded({Lineitem sku}), {Lineitem name})",
            "order_id": "last_value({Name} IGNORE NULLS) OVER (ORDER BY line)",
            "timestamp": "{Created at}",
            "price": "{Lineitem price}",
            "title": "{Lineitem name}",
            "order_status": "{Financial Status}",
            "some_total": "NULL",  # Total is the order's
        },
    ),
    Platform(
        "Shopify's customers",
        "users",
        marks=("Accepts Email Marketing|Accepts Marketing", "Total Orders"),
        fields={"user_id": "unguarded({Customer ID})", "user.default_address_zip": "unguarded({Default Address Zip})"},
    ),
    Platform(
        "Google Analytics 4",
        "events",
        marks=("event_name", "user_pseudo_id", "items.item_id|item_id"),
        fields={
            "item_id": "{items.item_id|item_id}",
            "type": "{event_name}",
            "order_id": "{ecommerce.transaction_id|transaction_id|event_params.transaction_id}",
            "value": "{items.item_revenue|item_revenue}",
        },
        tracks_everything=True,
    ),
    Platform(
        "Snowplow",
        "events",
        marks=("domain_userid", "derived_tstamp|collector_tstamp"),
        fields={
            "item_id": f"{{{_PRODUCT}.id|ti_sku|product_id}}",
            "type": f"{{unstruct_event_{_SNOWPLOW}_snowplow_ecommerce_action_#.type|ecommerce_action_type|se_action"
            "|event_name|event}",
            "timestamp": "{derived_tstamp|collector_tstamp}",
            "order_id": f"{{contexts_{_SNOWPLOW}_transaction_#.transaction_id|ti_orderid|transaction_id}}",
            "price": f"{{{_PRODUCT}.price|ti_price|product_price}}",
            "quantity": f"{{{_PRODUCT}.quantity|ti_quantity|product_quantity}}",
        },
        tracks_everything=True,
    ),
    Platform(
        "Segment or RudderStack",
        "events",
        marks=("event", "anonymousId|messageId|type", _segment(*segment.PATHS["item_id"])[1:-1]),
        fields={field: _segment(*paths) for field, paths in segment.PATHS.items()}
        | {
            "type": """CASE WHEN lower({type}) NOT IN ('track', 'page', 'screen', 'identify', 'group', 'alias')
                THEN {type} ELSE {event|type} END""",
            "title": _segment(f"{segment.PRODUCTS}.name", "properties.name"),
        },
        tracks_everything=True,
    ),
    # Its value is a rating or a count, never money.
    Platform("Gorse's feedback", "events", ("FeedbackType",), {"rating": "{Value}", "type": "{FeedbackType}"}),
)
