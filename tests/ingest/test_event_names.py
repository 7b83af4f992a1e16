import duckdb
import pytest

from polyrec.core.event_names import canonical_type, canonical_type_sql, with_default_weights
from polyrec.core.segment import segment_events, segment_logins

NAMES = {
    "view_item": "view",
    "Product Added": "cart",
    "AddToCart": "cart",
    "ORDER_COMPLETED": "purchase",
    "transaction": "purchase",
    "star": "like",
    "remove_from_cart": "remove",
    "Order Refunded": "refund",
    "list_view": "impression",
    " Dislike ": "dislike",
    " Gift Wrapped ": "gift wrapped",
    " ": None,
    None: None,
}


@pytest.mark.parametrize("name", NAMES)
def test_python_and_sql_give_a_name_the_same_type(name):
    in_sql = duckdb.execute(f"SELECT {canonical_type_sql('name')} FROM (SELECT ?::VARCHAR AS name)", [name]).fetchone()
    assert canonical_type(name) == in_sql[0] == NAMES[name] == canonical_type(NAMES[name])


def test_a_weight_under_a_platforms_name_is_that_of_our_type():
    weights = with_default_weights({"Purchase": 9, "transaction": 7, "addtocart": 4, "Share": 0})
    assert [weights[name] for name in ("purchase", "cart", "share", "refund", "view")] == [9, 4, 0, 0, 1]


def test_a_segment_message_gives_an_event_for_each_product():
    products = [{"product_id": "lamp", "sku": "L1", "price": 12.5, "quantity": 2}, {"sku": "R1", "price": "40"}, 7]
    order = {"order_id": "o7", "total": 65, "products": products}
    body = [
        {"type": "track", "event": "Order Completed", "userId": "ann", "anonymousId": "v1", "properties": order},
        {"event": "Product Viewed", "userId": None, "anonymousId": "v2", "properties": {"sku": "L1", "price": 3}},
        {"event": "Product Reviewed", "userId": "ann", "properties": {"product_id": "rug", "rating": "1"}},
        {"type": "track", "event": "Signed Up", "userId": "ann", "properties": None},
        {"type": "page", "userId": "ann", "properties": {"sku": "L1"}},
        {"type": "identify", "userId": "ann", "anonymousId": "v1"},
    ]
    events = [(e["user_id"], e["item_id"], e["type"], e["order_id"], e["value"]) for e in segment_events(body)]
    assert events == [
        ("ann", "lamp", "purchase", "o7", 25),
        ("ann", "R1", "purchase", "o7", 40),
        ("v2", "L1", "view", None, None),
        ("ann", "rug", "dislike", None, None),
    ]
    assert list(segment_events({"batch": body})) == [event for message in body for event in segment_events(message)]
    assert list(segment_logins(body)) == [("v1", "ann")]
