from pathlib import Path

import pytest

ORDERS = """Name,Email,Financial Status,Paid at,Total,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Id
#1001,ann@example.com,paid,2024-03-14 09:00:00 -0400,30.00,2024-03-13 11:04:00 -0400,1,Tee - S / Red,TEE-S,501
#1001,,,,,,2,Mug,,
,,,,,,1,Cap,0123,
#1002,,paid,,10.00,2024-03-13 12:04:00 -0400,1,Tee - M / Red,TEE-M,502
#1002,,,,,,1,Tee - XL / Blue,,
"""
PRODUCTS = """Handle,Title,Body (HTML),Vendor,Product Category,Type,Tags,Published,Option1 Name,Option1 Value,\
Option2 Name,Option2 Value,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,\
Variant Price,Image Src,Variant Image,Status
tee,Tee,"<p>Soft,
warm</p>",Acme,,Shirts,"cotton, sale",TRUE,Size,S,Color,Red,TEE-S,shopify,4,deny,10.00,tee.png,,active
tee,,,,,,,,,M,,Red,TEE-M,shopify,0,deny,11.50,,red.png,
tee,,,,,,,,,L,,Red,TEE-L,shopify,0,continue,12.00,,,
tee,,,,,,,,,XL,,Blue,,,0,deny,12.00,,,
tee,,,,,,,,,,,,,,,,,back.png,,
mug,Mug,,Acme,Home > Drinkware > Mugs,,,TRUE,Title,Default Title,,,,,0,deny,5.00,,,active
cap,Cap,,Acme,,Hats,,TRUE,Title,Default Title,,,'0123,,,deny,7.00,,,draft
sock,Sock,,Acme,,Socks,,FALSE,color,Grey,,,SOCK,shopify,9,deny,3.00,,,active
"""
FIRST, SECOND = 1_710_342_240_000, 1_710_345_840_000


def test_orders(read):
    result = read(events=ORDERS)
    assert result.events == [
        ("ann@example.com", "TEE-S", FIRST, "purchase"),
        ("ann@example.com", "Mug", FIRST, "purchase"),
        ("ann@example.com", "0123", FIRST, "purchase"),
        ("order:#1002", "TEE-M", SECOND, "purchase"),
        ("order:#1002", "Tee - XL / Blue", SECOND, "purchase"),
    ]
    assert "ann@" not in result.summary


def test_products(read):
    result = read(events=ORDERS, items=PRODUCTS)
    assert result.items["TEE-M"] == {
        "group_id": "tee",
        "title": "Tee",
        "category": "Shirts",
        "vendor": "Acme",
        "tags": ["cotton", "sale"],
        "size": "M",
        "color": "Red",
        "price": 11.5,
        "image_url": "red.png",
        "status": "active",
        "description": "Soft, warm",
        "stock": 0,
        "backorder": False,
        "available": False,
    }
    assert [key for key, item in result.items.items() if item["available"]] == [
        "TEE-S",
        "TEE-L",
        "Tee - XL / Blue",
        "Mug",
    ]
    assert (result.items["Mug"]["category"], result.items["SOCK"]["color"]) == ("Mugs", "Grey")
    assert {event[1] for event in result.events} <= result.items.keys()
    assert len(result.items) == 7
    assert not result.skipped_rows


def test_the_newer_product_columns(read):
    text = (
        "Title,URL handle,Status,SKU,Option1 name,Option1 value,Price,Inventory tracker,Inventory quantity,"
        "Continue selling when out of stock\n"
        "Tee,tee,Active,S,Size,S,10,shopify,0,CONTINUE\n,tee,,M,,M,10,shopify,0,DENY\n"
    )
    items = read(items=text).items
    assert [(item["title"], item["group_id"], item["available"]) for item in items.values()] == [
        ("Tee", "tee", True),
        ("Tee", "tee", False),
    ]


CATALOGUE = """Handle,Title,Published,Status,Option1 Name,Option1 Value,Variant SKU,Variant Inventory Tracker,\
Variant Inventory Policy,Variant Price
copy-of-vase,Vase (old),false,draft,Title,Default Title,V1,shopify,deny,9
vase,Vase,true,active,Title,Default Title,V1,shopify,deny,20
lamp,Lamp,true,active,Shade,Blue,,shopify,deny,30
lamp,,,,,Grey,,shopify,continue,31
lamp-2,Lamp,true,active,Shade,Blue,,,deny,45
"""
BY_ROWS = """Handle,Title,Option1 Name,Option1 Value,SKU,Location,Available (not editable),On hand (current)
copy-of-vase,Vase (old),Title,Default Title,V1,Shop,50,50
vase,Vase,Title,Default Title,V1,Shop,2,5
vase,Vase,Title,Default Title,V1,Barn,1,1
lamp,Lamp,Shade,Blue,,Shop,0,4
lamp,Lamp,Shade,Blue,,Barn,not stocked,not stocked
lamp,Lamp,Shade,Grey,,Shop,0,0
lamp-2,Lamp,Shade,Blue,,Shop,0,0
"""
BY_COLUMNS = """Handle,Title,Option1 Name,Option1 Value,SKU,HS Code,COO,Shop,Barn
copy-of-vase,Vase (old),Title,Default Title,V1,,,50,0
vase,Vase,Title,Default Title,V1,691390,PT,2,1
lamp,Lamp,Shade,Blue,,,,0,not stocked
lamp,Lamp,Shade,Grey,,,,0,0
lamp-2,Lamp,Shade,Blue,,,,0,0
"""
SELLING = {
    "V1 (copy-of-vase)": (9, False),
    "V1": (20, True),
    "Lamp - Blue": (30, False),
    "Lamp - Grey": (31, True),
    "Lamp - Blue (lamp-2)": (45, True),
}


@pytest.mark.parametrize("inventory", [BY_ROWS, BY_COLUMNS], ids=["rows", "columns"])
def test_products_stay_apart_and_take_their_stock_from_the_inventory(read, inventory):
    Path("inventory.csv").write_text(inventory)
    items = read("--items", "inventory.csv", items=CATALOGUE).items
    assert {key: (item["price"], item["available"]) for key, item in items.items()} == SELLING
    assert items["V1"]["stock"] == 3


def test_the_inventory_may_come_later_and_alone(imported):
    assert "add Shopify's inventory export" in imported(items=CATALOGUE).messages
    items = imported(items=BY_ROWS).items
    assert {key: (item["price"], item["available"]) for key, item in items.items()} == SELLING


def test_cancelled_orders_are_no_purchases_and_lines_have_values(read):
    result = read(
        events="Name,Email,Financial Status,Total,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,"
        "Cancelled at\n#7,Ann@Example.com,paid,70,2,Vase,20.00,V1,\n#7,ann@example.com,,,1,Lamp,30.00,L1,\n"
        "#8,bo@example.com,refunded,50,1,Vase,20.00,V1,2024-05-02 10:00:00 +0200\n#8,bo@example.com,,,1,Lamp,30,L1,\n"
        "#9,cy@example.com,voided,20,1,Vase,20.00,V1,\n"
    )
    assert [event[:2] for event in result.events] == [("ann@example.com", "V1"), ("ann@example.com", "L1")]
    assert result.values == [40, 30]
    assert "which are no purchases: 3" in result.summary


def test_customers_without_an_address_are_left_out(read):
    text = (
        "Customer ID,First Name,Email,Accepts Email Marketing,Default Address Address1,Default Address Country Code,"
        "Total Orders,Note\n'81,Ann,ANN@example.com,yes,1 Elm St,NO,2,Ring twice\n"
        "'82,Bo,,no,,SE,1,\n'83,Cy,,no,,DK,1,\n"
    )
    attributes = {"accepts_email_marketing": "yes", "default_address_country_code": "NO", "total_orders": 2}
    assert read("--user-column", "Email", users=text).users == {"ann@example.com": attributes}
    assert list(read(users=text).users) == ["81", "82", "83"]
