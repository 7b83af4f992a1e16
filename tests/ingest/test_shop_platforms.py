"""Product exports, in the shapes that the platforms give them."""

import gzip
import re
from pathlib import Path

import pytest

from polyrec.core.errors import PolyrecError

FIELDS = ("available", "group_id", "category", "price", "image_url")
WIX = "https://static.wixstatic.com/media/"

EXPORTS = {
    "WooCommerce": (
        """ID,Type,SKU,Name,Published,Visibility in catalog,Date sale price ends,In stock?,Stock,Backorders allowed?,\
Sale price,Regular price,Categories,Images,Parent,Attribute 1 name,Attribute 1 value(s),Meta: _edit_lock
1,variable,coat,Coat,1,visible,,1,,0,,,"Wear > Coats, Hats\\, caps","c.jpg, d.jpg",,Size,"S, M, L",1
2,variation,coat-s,Coat - S,1,visible,,0,0,0,,80,,,id:1,Size,S,
3,variation,coat-m,Coat - M,1,visible,,backorder,'-2,notify,60,90,,m.jpg,coat,Size,M,
4,variation,,Coat - L,1,visible,,1,parent,0,,95,,,coat,Size,L,
5,variable,,Scarf,'-1,visible,,1,,0,,,Wear,s.jpg,,Size,S,
6,variation,scarf-s,Scarf - S,1,visible,,1,3,0,,20,,,id:5,Size,S,
7,simple,pin,Pin,1,hidden,2020-01-31 23:59:59,1,,0,1,2,Uncategorized,,,,,
""",
        {
            "coat": (True, "coat", "Wear > Coats|Hats, caps", 80, "c.jpg"),
            "coat-s": (False, "coat", "Wear > Coats|Hats, caps", 80, "c.jpg"),
            "coat-m": (True, "coat", "Wear > Coats|Hats, caps", 60, "m.jpg"),
            "scarf-s": (False, "id:5", "Wear", 20, "s.jpg"),
            "pin": (False, None, None, 2, None),
        },
        ("coat-m", {"size": "M", "regular_price": 90}),
    ),
    "Magento": (
        """sku,store_view_code,product_type,categories,name,product_online,visibility,price,special_price,\
special_price_to_date,base_image,created_at,additional_attributes,qty,is_in_stock,configurable_variations
coat-s,,simple,,Coat-S,1,Not Visible Individually,80,70,,,"1/2/24, 4:30 PM","color=Red,size=S",3.0000,1,
coat-m,,simple,,Coat-M,1,Not Visible Individually,90,70,1/2/20,,,"color=Red,size=M",0.0000,0,
coat,,configurable,Default Category/Wear/Coats,Coat,1,"Catalog, Search",,,,/c/o/c.jpg,,,0,1,\
"sku=coat-s,size=S|sku=coat-m,size=M"
coat,de,configurable,,Mantel,2,,,,,,,,,,
part,,simple,Default Category,Part,1,Not Visible Individually,1,,,no_selection,,,9,1,
pin,,simple,"Default Category/Gifts,Default Category/Sale",Pin,2,Catalog,2,,,,,,9,1,
""",
        {
            "coat-s": (True, "coat", "Wear > Coats", 70, "/media/catalog/product/c/o/c.jpg"),
            "coat-m": (False, "coat", "Wear > Coats", 90, "/media/catalog/product/c/o/c.jpg"),
            "coat": (True, "coat", "Wear > Coats", 70, "/media/catalog/product/c/o/c.jpg"),
            "part": (False, None, None, 1, None),
            "pin": (False, None, "Gifts|Sale", 2, None),
        },
        ("coat-s", {"size": "S", "color": "Red", "created_at": "2024-01-02T16:30:00Z"}),
    ),
    "PrestaShop's template": (
        """Product ID;Active (0/1);Name *;Categories (x,y,z...);Price tax excluded;Wholesale price;Discount percent;\
Reference #;Quantity;Visibility;Image URLs (x,y,z...);Action when out of stock
1;1;Coat;Home,Coats;80,50;30;10;C1;4;both;c.jpg,d.jpg;0
2;0;Scarf;Scarves;20;5;;S1;4;both;;0
3;1;Pin;Gifts;2;1;;P1;0;both;;1
4;1;Cap;Hats;9;1;;K1;0;both;;2
""",
        {
            "1": (True, None, "Coats|Home", 72.45, "c.jpg"),
            "2": (False, None, "Scarves", 20, None),
            "3": (True, None, "Gifts", 2, None),
            "4": (False, None, "Hats", 9, None),
        },
        ("1", {"title": "Coat", "reference": "C1", "wholesale_price": None}),
    ),
    "PrestaShop's catalogue page": (
        """"Product ID";Image;Name;Reference;Category;"Price (tax excl.)";"Price (tax incl.)";Quantity;Status;Position
1;c.jpg;Coat;C1;Coats;80.000000;€96.00;4;0;1
2;;Cap;K1;Hats;10.000000;€12.00;0;1;2
""",
        {"1": (True, None, "Coats", 96, "c.jpg"), "2": (False, None, "Hats", 12, None)},
        ("1", {"title": "Coat"}),
    ),
    "BigCommerce": (
        """Item,ID,Name,SKU,Options,Inventory Tracking,Current Stock,Price,Sale Price,Categories,Is Visible,\
Variant Image URL,Internal Image URL (Export),Image is Thumbnail
Product,1,Coat,coat,,variant,0,80.00,0.00,23;18,TRUE,,,
Variant,11,,coat-s,Type=Rectangle|Name=Size|Value=SType=Swatch|Name=Color|Value=Red[#f00],,2,,,,,,,
Variant,12,,coat-m,Type=Rectangle|Name=Size|Value=MType=Swatch|Name=Color|Value=Red[#f00],,0,90.00,,,,m.jpg,,
Image,21,,,,,,,,,,,back.jpg,FALSE
Image,22,,,,,,,,,,,c.jpg,TRUE
Product,2,Pin,,,none,0,3.00,2.00,18,TRUE,,,
Product,3,Cap,cap,,product,5,9.00,0.00,18,FALSE,,,
""",
        {
            "coat": (True, "coat", "23|18", 80, "c.jpg"),
            "coat-s": (True, "coat", "23|18", 80, "c.jpg"),
            "coat-m": (False, "coat", "23|18", 90, "m.jpg"),
            "2": (True, None, "18", 2, None),
            "cap": (False, None, "18", 9, None),
        },
        ("coat-s", {"title": "Coat", "size": "S", "color": "Red"}),
    ),
    "BigCommerce's bulk edit": (
        """Item Type,Product ID,Product Name,Product Type,Product Code/SKU,Price,Sale Price,Allow Purchases?,\
Product Visible?,Track Inventory,Current Stock Level,Category,Product Image File - 1
Product,1,Coat,P,coat,80.00,0.00,Y,Y,by product,3,Wear/Coats;In\\/outdoor,c.jpg
  SKU,11,"[RB]Size=S,[CS]Color=Red:#f00",,coat-s,,,,,,0,,
  SKU,12,"[RB]Size=M,[CS]Color=Red:#f00",,coat-m,,,,,,0,,
  Rule,5,,,coat-m,[ADD]10.00,,Y,Y,,,,
Product,2,Cap,P,cap,9.00,0.00,N,Y,none,0,Hats,
""",
        {
            "coat": (True, "coat", "Wear > Coats|In/outdoor", 80, "c.jpg"),
            "coat-s": (True, "coat", "Wear > Coats|In/outdoor", 80, "c.jpg"),
            "coat-m": (True, "coat", "Wear > Coats|In/outdoor", 90, "c.jpg"),
            "cap": (False, None, "Hats", 9, None),
        },
        ("coat-m", {"title": "Coat", "size": "M", "color": "Red"}),
    ),
    "Wix": (
        """handleId,fieldType,name,description,productImageUrl,collection,sku,price,surcharge,visible,discountMode,\
discountValue,inventory,productOptionName1,productOptionDescription1
p_1,Product,Coat,<p>Warm &amp; dry</p>,c~mv2.jpg;d~mv2.jpg,Coats;Sale,,80.0,,true,PERCENT,25.0,InStock,Color,\
#f00:Red;#00f:Blue
p_1,Variant,,,,,coat-r,,,true,,,OutOfStock,,#f00:Red
p_1,Variant,,,,,coat-b,,20.0,true,,,4,,#00f:Blue
p_2,Product,Cap,,https://example.com/k.jpg,,cap,9.0,,false,AMOUNT,1.0,7,,
""",
        {
            "p_1": (True, "p_1", "Coats|Sale", 60, WIX + "c~mv2.jpg"),
            "coat-r": (False, "p_1", "Coats|Sale", 60, WIX + "c~mv2.jpg"),
            "coat-b": (True, "p_1", "Coats|Sale", 75, WIX + "c~mv2.jpg"),
            "cap": (False, None, None, 8, "https://example.com/k.jpg"),
        },
        ("coat-b", {"title": "Coat", "description": "Warm & dry", "color": "Blue"}),
    ),
    "Wix's newer catalogue": (
        """handle,fieldType,name,visible,categorySlugs,media,price,inventory,sku,productOptionName1,productOptionChoices1
coat,PRODUCT,Coat,TRUE,coats,,,,,Size,S;M
coat,VARIANT,,TRUE,,,80,OUT_OF_STOCK,coat-s,Size,S
coat,VARIANT,,TRUE,,,90,0,coat-m,Size,M
coat,MEDIA,,,,c~mv2.jpg,,,,,
""",
        {
            "coat": (False, "coat", "coats", 80, WIX + "c~mv2.jpg"),
            "coat-s": (False, "coat", "coats", 80, WIX + "c~mv2.jpg"),
            "coat-m": (False, "coat", "coats", 90, WIX + "c~mv2.jpg"),
        },
        ("coat-m", {"size": "M"}),
    ),
    "Meta": (
        """# Required | A unique content ID,# Required | A title,,,,,,,,
id,title,availability,price,image_link,item_group_id,fb_product_category,product_type,status,gtin
coat-s,Coat,available for order,"80,50 EUR",c.jpg,coat,Clothing,Wear > Coats,active,4006381333931
cap,Cap,in stock,9 EUR,,,Hats,,archived,
pin,Pin,discontinued,2 EUR,,,,,,
""",
        {
            "coat-s": (True, "coat", "Wear > Coats", 80.5, "c.jpg"),
            "cap": (False, None, "Hats", 9, None),
            "pin": (False, None, None, 2, None),
        },
        ("coat-s", {"gtin": "4006381333931"}),
    ),
}


def essentials(items):
    return {key: tuple(map(item.get, FIELDS)) for key, item in items.items()}


@pytest.mark.parametrize("platform", EXPORTS)
def test_what_can_be_sold(read, platform):
    text, expected, (key, fields) = EXPORTS[platform]
    result = read(items=text)
    assert essentials(result.items) == expected
    assert {name: result.items[key].get(name) for name in fields} == fields
    assert not result.skipped_rows


def test_prestashops_combinations_join_their_products(read):
    Path("combinations.csv").write_text(
        "Product ID*;Attribute (Name:Type:Position)*;Value (Value:Position)*;Reference;Impact on price;Quantity\n"
        "4;Size:select:0, Color:color:1;S:0, Red:1;K1-S;1,5;2\n4;Size:select:0, Color:color:1;M:0, Red:1;K1-M;0;0\n"
    )
    items = read("--items", "combinations.csv", items=EXPORTS["PrestaShop's template"][0]).items
    assert [essentials(items)[key][:4] for key in ("4", "K1-S", "K1-M")] == [
        (True, "4", "Hats", 9),
        (True, "4", "Hats", 10.5),
        (False, "4", "Hats", 9),
    ]
    assert (items["K1-S"]["size"], items["K1-S"]["color"]) == ("S", "Red")


def test_advice_on_missing_skus_works(read):
    text = "ID,Type,SKU,Name,Published,Regular price,Parent\n1,variable,,Coat,1,,\n2,variation,,Coat - S,1,80,id:1\n"
    with pytest.raises(PolyrecError, match="read from SKU") as refusal:
        read(items=text)
    flags = re.search(r"--item-column \w+", str(refusal.value))[0].split()
    assert {key: item["group_id"] for key, item in read(*flags, items=text).items.items()} == {"1": "1", "2": "1"}


RSS = """<?xml version="1.0" encoding="ISO-8859-1"?>
<rss xmlns:g="http://base.google.com/ns/1.0" version="2.0"><channel><title>Shop</title>
<item><g:id>007</g:id><title>Caf\xe9 &amp; co</title><g:description><![CDATA[Dark <b>roast</b>]]></g:description>
  <g:availability>in_stock</g:availability><g:price>1,299.00 USD</g:price><g:image_link>c.jpg</g:image_link>
  <g:product_type>Food &gt; Coffee</g:product_type><g:product_type>Gifts</g:product_type>
  <g:item_group_id>7</g:item_group_id><g:shipping><g:price>4.00 USD</g:price></g:shipping></item>
<item><g:id>8</g:id><title>Tea</title><g:availability>out_of_stock</g:availability><g:price>3.00 USD</g:price></item>
</channel></rss>"""


@pytest.mark.parametrize("dialect", ["rss", "atom"])
def test_xml_feeds(read, dialect):
    atom = re.sub(r"</?channel>", "", RSS).replace("<rss", '<feed xmlns="http://www.w3.org/2005/Atom"')
    atom = atom.replace("</rss", "</feed").replace("<item>", "<entry><id>tag:1</id>").replace("</item>", "</entry>")
    Path("feed.xml.gz").write_bytes(gzip.compress((RSS if dialect == "rss" else atom).encode("latin-1")))
    items = read("--items", "feed.xml.gz").items
    assert essentials(items) == {
        "007": (True, "7", "Food > Coffee|Gifts", 1299, "c.jpg"),
        "8": (False, None, None, 3, None),
    }
    assert (items["007"]["title"], items["007"]["description"]) == ("Café & co", "Dark <b>roast</b>")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("feed.txt", RSS.replace("\xe9", "e"), r"end its name in \.xml"),
        ("feed.xml", RSS[:-20], "not readable XML"),
        ("feed.xml", "<html><body>Not found</body></html>", "no <item>"),
        ("feed.xml", '<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]><a><item><id>&x;</id></item></a>', "not readable"),
    ],
    ids=["misnamed", "cut short", "no items", "external entity"],
)
def test_other_xml_is_refused(read, name, text, message):
    Path("other.txt").write_text("a")
    Path(name).write_text(text)
    with pytest.raises(PolyrecError, match=message):
        read("--items", name)
