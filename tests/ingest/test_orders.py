import pytest

from polyrec.core.errors import PolyrecError


def test_orders_that_did_not_go_through(read):
    statuses = ["wc-completed", "wc-failed", "Canceled", "Pending payment", "VOIDED", "Payment error", ""]
    rows = "".join(f"u,{n},{status},a\n,{n},,b\n" for n, status in enumerate(statuses))
    assert len(read(events="user,order_id,Order Status,sku\n" + rows).events) == 6


@pytest.mark.parametrize(
    ("columns", "first", "second", "values"),
    [
        ("Unit Price,Qty", "$4.50,2", "3,", [9, 3]),
        ("price,quantity,Line Total", "4.5,2,8", "3,1,", [8, 3]),
        ("price,quantity,total", "4.5,2,8", "3,1,2.5", [8, 2.5]),
        ("price,quantity,total", "4.5,2,15", "3,1,15", [9, 3]),
        ("note,total", ",15", ",", [7.5, 7.5]),
        ("type,value", "view,4", "Order Completed,3", [None, 3]),
    ],
)
def test_what_a_line_earned(read, columns, first, second, values):
    assert read(events=f"user,order_id,sku,{columns}\nu,1,a,{first}\nu,1,b,{second}\n").values == values


def test_two_lines_of_one_item_earn_together(imported):
    assert imported(events="user,order_id,sku,price\nu,1,a,4\nu,1,a,3\nu,2,a,4\n").values == [7, 4]


LINES = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,jug,Blue jug,2,2024-01-01,4.5,u
2,jug,Blue jug,1,2024-01-02,4.5,v
3,jug,Jug (trade),50,2024-01-03,3,w
4,jug,missing,-9,2024-01-04,0,
5,jug,found,9,2024-01-05,0,
6,jug,found,1,2024-01-06,0,
7,jug,found,1,2024-01-07,0,
8,lid,damaged,-1,2024-01-08,0,
9,post,Postage,1,2024-01-09,6,u
"""


def test_order_lines_give_each_item_its_usual_title_and_price(read):
    assert read(events=LINES).items == {
        "jug": {"title": "Blue jug", "price": 4.5},
        "post": {"title": "Postage", "price": 6},
    }


def test_order_lines_leave_a_catalogue_alone(imported):
    assert imported(events=LINES).items["jug"]["title"] == "Blue jug"
    imported(items="sku,title,price\njug,Tall jug,5\n")
    items = imported(events=LINES + "10,cup,Cup,1,2024-01-10,2,u\n").items
    assert (items["jug"]["title"], items["jug"]["price"]) == ("Tall jug", 5)
    assert [key for key, item in items.items() if not item.get("_from_events")] == ["jug"]


def test_a_rating_in_event_value(read):
    rows = "u,a,RATING,1\nu,b,Rating,5\nu,c,Watch,93\nu,d,RATING,\n"
    events = read(events="USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE\n" + rows).events
    assert [event[3] for event in events] == ["dislike", "like", "view", "view"]


@pytest.mark.parametrize("counts", ["1 1 2 1 3 1 1 5", "1 2 1 7 1 350"])
def test_counts_under_rating_are_no_dislikes(read, counts):
    text = "user,item,rating\n" + "".join(f"u,a,{count}\n" for count in counts.split())
    result = read(events=text)
    assert {event[3] for event in result.events} == {"view"}
    scale = result.summary.rpartition("--rating-scale ")[2]
    assert read("--rating-scale", scale, events=text).events[0][3] == "dislike"


def test_a_file_in_which_no_event_has_an_item_is_refused(read):
    with pytest.raises(PolyrecError, match=r"no row has an id in sku.*--item-column"):
        read(events="user,sku,event\nu,,page_view\nu,,scroll\n")
