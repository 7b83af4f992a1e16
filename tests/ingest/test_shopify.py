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
        "stock": 0,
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
