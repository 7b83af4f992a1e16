import pytest

from polyrec.core.errors import PolyrecError
from polyrec.core.events import make_event


@pytest.mark.parametrize("header", ["Customer ID,SKU,Order Date", "visitorid,itemid,EVENT_TIME", "userId,movieId,ts"])
def test_usual_names(read, header):
    assert read(events=f"{header},colour\nu,a,1700000000,red\n").events == [("u", "a", 1_700_000_000_000, None)]


def test_two_candidates_are_both_named(read):
    text = "user_id,Product ID,SKU\nu,1,a\n"
    with pytest.raises(PolyrecError, match=r"'Product ID' and 'SKU'.*--item-column"):
        read(events=text)
    assert read("--item-column", "sku", events=text).events[0][1] == "a"


def test_a_flag_applies_to_each_table_that_has_its_column(read):
    result = read("--item-column", "thing", "--user-column", "who", events="who,thing\nu,a\n", items="id,Name\na,Mug\n")
    assert result.events == [("u", "a", None, None)]
    assert result.items == {"a": {"title": "Mug"}}


@pytest.mark.parametrize(
    ("flags", "text", "message"),
    [
        ([], "user_id,thing\nu,a\n", r"no item_id column.*'thing'.*--item-column"),
        ([], "who,item_id\nu,a\n", r"no user_id column.*--user-column"),
        (["--time-column", "wen"], "user_id,item_id,when\nu,a,1\n", r"--time-column names 'wen'.*'when'"),
        ([], "user,item,order\n" + "".join(f"u{n},a,1\n" for n in range(20)), r"'order'.*--ignore-columns"),
    ],
)
def test_missing_and_misleading_columns(read, flags, text, message):
    with pytest.raises(PolyrecError, match=message):
        read(*flags, events=text)


WIDE = """user_id,item_id,timestamp,Product Name,Dept,List Price,AGE_GROUP,device
u,a,2024-02-01,Mug,12,9.5,25-34,phone
u,a,2024-01-01,Old mug,11,8,18-24,
v,b,2024-01-02,Cap,,3,,desktop
"""


def test_extra_event_columns_need_flags(read):
    result = read(events=WIDE)
    assert result.items == {"a": {"title": "Mug"}, "b": {"title": "Cap"}}
    assert (result.users, result.contexts) == ({}, [None] * 3)
    assert "not used: Dept, List Price, AGE_GROUP, device" in result.summary


def test_a_wide_table_supplies_the_latest_attributes(read):
    flags = ["--category-column", "dept", "--item-attributes", "list price", "--user-attributes", "age_group"]
    result = read(*flags, "--context-columns", "device", events=WIDE)
    assert result.items == {
        "a": {"title": "Mug", "category": "12", "list_price": 9.5},
        "b": {"title": "Cap", "list_price": 3},
    }
    assert result.users == {"u": {"age_group": "25-34"}, "v": {}}
    assert result.contexts == [{"device": "phone"}, None, {"device": "desktop"}]

    with_catalogue = read(*flags, events=WIDE, items="item_id,title,category\na,Big mug,\n")
    assert with_catalogue.items == {"a": {"title": "Big mug", "category": "12", "list_price": 9.5}}


def test_contact_details_are_no_user_attributes(read):
    text = "Customer ID,First Name,Email,Phone,City\n1,Ann,ann@example.com,555,Oslo\n"
    assert read(users=text).users == {"1": {"city": "Oslo"}}
    assert read("--user-attributes", "first name", "--ignore-columns", "city", users=text).users == {
        "1": {"first_name": "Ann"}
    }


def test_owners_types_and_identities_match_live_events(read):
    result = read(
        events="user_id,session_id,order_id,event_id,item_id,type\n"
        "u,s,o1,e,a, VIEW\n,s,o2,,a,\n,,o3,,a,cart\n,,NULL,NaN,a,\n,,NULL,NaN,a,\n"
    )
    live = [
        make_event(user_id="u", session_id="s", order_id="o1", event_id="e", item_id="a", type="view", timestamp_ms=0),
        make_event(session_id="s", order_id="o2", item_id="a", type="purchase", timestamp_ms=0),
        make_event(order_id="o3", item_id="a", type="cart", timestamp_ms=0),
    ]
    assert result.identities[:3] == [event.identity for event in live]
    assert [(event[0], event[3]) for event in result.events] == [(e.user_id, e.type) for e in live] + [(None, None)] * 2
    assert result.identities[3] != result.identities[4]
