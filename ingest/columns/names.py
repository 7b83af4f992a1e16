"""The usual names of columns, and the role that each one plays in its table."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from polyrec.core.errors import PolyrecError
from polyrec.ingest.options import COLUMN_FLAGS, MAX_COLUMNS, ImportOptions

# Attributes are fields named `item.price`, `user.age` or `context.device`.
ITEM, USER, CONTEXT = "item.", "user.", "context."
# Fields that no flag names: a second id to suggest where the first is missing, a total that may be the line's or the
# whole order's, and when or whether an order was cancelled.
OTHER_ID, SOME_TOTAL, CANCELLED = "other_id", "some_total", "cancelled_at"

_CUSTOMER = """customerid custid memberid accountid buyerid shopperid personid reviewerid uid customernumber customerno
    customeruserid customeruser idcustomer"""
_PERSON = "user customer client member username"
_VISITOR = (
    "visitorid fullvisitorid",
    "userpseudoid anonymousid domainuserid",
    "clientid distinctid",
    "visitor cookieid",
)
_EMAIL = (
    "email customeremail useremail emailaddress",
    "billingemail emailbilling billingemailaddress billemail billtoemail buyeremail contactemail",
)
_ITEM = """productid sku variantid variantsku productsku itemsku skuid lineitemsku movieid articleid bookid contentid
    trackid songid videoid gameid stockcode productcode itemcode articlenumber itemnumber itemno iid"""
_ITEM_CODES = "asin isbn ean gtin upc barcode"
_TITLE = "productname itemname producttitle itemtitle movietitle booktitle prodname lineitemname"

# Per role, groups of names from most to least telling. Two columns in the best group are ambiguous.
ROLES: dict[str, dict[str, tuple[str, ...]]] = {
    "events": {
        "user_id": (f"userid {_CUSTOMER}", _PERSON, *_VISITOR, *_EMAIL),
        "visitor_id": (*_VISITOR, "deviceid", *_EMAIL),
        "item_id": (
            f"itemid {_ITEM}",
            _ITEM_CODES,
            "item product movie article idproduct",
            "itemids productids contentids skus items products",
        ),
        "timestamp": (
            "timestamp",
            "eventtimestamp",
            """time date datetime ts eventtime eventdate createdat occurredat orderdate ordertime
            orderedat invoicedate purchasedate purchasetime purchasedat transactiondate transactiondt transactiontime
            timestampms unixtime unixreviewtime tdat datecreated created orderpurchasetimestamp""",
        ),
        "type": (
            "type",
            "eventtype event eventname action actiontype behavior behaviortype behaviour interactiontype",
            "feedbacktype ecommerceactiontype eventaction interaction activitytype",
        ),
        "event_id": ("eventid", "interactionid"),
        "order_id": (
            "orderid",
            "order ordernumber orderno invoice invoiceno invoiceid invoicenumber transactionid basketid receiptid",
            "idorder incrementid",
        ),
        "session_id": ("sessionid", "session usersession visitid"),
        "rating": ("rating", "stars starrating userrating bookrating"),
        "quantity": (
            "quantity",
            "qty lineitemquantity quantityordered itemquantity units",
            "quantityrefund qtyordered productquantity",
        ),
        "price": ("unitprice priceperunit itemprice lineitemprice productprice price priceeach itemcost salesprice",),
        "value": (
            "linetotal lineitemtotal rowtotal itemtotal itemrevenue productrevenue linerevenue lineamount value",
        ),
        "order_status": ("orderstatus financialstatus paymentstatus fulfillmentstatus orderstate status poststatus",),
    },
    "items": {
        "item_id": ("itemid", _ITEM, "id", _ITEM_CODES, "item product movie article"),
        "title": ("title", f"name {_TITLE}"),
        "description": (
            """description productdescription itemdescription longdescription bodyhtml body detaildesc overview synopsis
            summary shortdescription""",
        ),
        "embedding": ("embedding embeddings",),
        "category": (
            "category",
            "categories productcategory itemcategory categoryname genre genres",
            "producttype categoryid categorycode",
            "categoryl1",
        ),
        "group_id": ("groupid", "itemgroupid parentsku"),
        "image_url": ("imageurl", "image imagelink imagesrc imgurl picture pictureurl"),
        "published_at": ("publishedat", "publishdate publisheddate availablefrom"),
        "expires_at": ("expiresat", "expirydate expirationdate availableuntil"),
        "available": ("available", "isavailable availability instock isinstock stockstatus"),
        "active": ("active", "isactive enabled published ispublished"),
        "status": ("status", "productstatus"),
        "stock": ("stock", "inventory stockquantity stockqty stocklevel inventoryquantity inventoryqty"),
        "backorder": ("backorder", "backorders backordersallowed inventorypolicy"),
    },
    "users": {"user_id": ("userid", _CUSTOMER, "visitorid clientid distinctid", "id", _PERSON, *_VISITOR, *_EMAIL)},
}
REQUIRED = {"events": "item_id", "items": "item_id", "users": "user_id"}
ITEM_ROLES = [role for role in ROLES["items"] if role != "item_id"]
# For these roles, a group's names are in order of preference, and never ambiguous.
RANKED = ("visitor_id", "price", "value", "order_status", "description", "embedding")

# In a table of events, in order of preference.
TOTALS = "total totalprice totalamount revenue sales subtotal eventvalue"
LAST_RESORT_TOTALS = "ordertotal ordertotalamount grandtotal amount"  # only without a price
CANCELLED_AT = "cancelledat canceledat cancelled canceled iscancelled iscanceled"
ITEM_IN_EVENTS = {
    "title": f"{_TITLE} title description productdescription itemdescription",
    "category": "productcategory itemcategory category categoryname categorycode",
}


@lru_cache(maxsize=MAX_COLUMNS)
def squeezed(name: str) -> str:
    """What is left of a name without case, spacing and punctuation."""
    return attribute_name(name).replace("_", "")


def attribute_name(name: str) -> str:
    """`List Price`, `listPrice` and `LIST_PRICE` all give `list_price`, as do RecBole's `list_price:float` and
    a Google feed's `g:list_price`."""
    bare = re.sub(r"^g:|:(token|float)(_seq)?$", "", name.strip())
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", bare))
    return re.sub(r"[\s!-/:-@\[-`{-~]+", "_", spaced.lower()).strip("_")


def matching(columns: Sequence[str], names: Sequence[str]) -> list[int]:
    """The places of the columns that have one of the names."""
    wanted = set(map(squeezed, names))
    return [place for place, column in enumerate(columns) if squeezed(column) in wanted]


def first_named(columns: Sequence[str], names: str) -> list[int]:
    """The place of the column with the earliest of the names, if there is one."""
    return next((places[:1] for name in names.split() if (places := matching(columns, [name]))), [])


def role_names(table: str, role: str, options: ImportOptions) -> set[str]:
    return {*" ".join(ROLES[table][role]).split(), *map(squeezed, options.columns.get(role, ()))}


def known_names(table: str, options: ImportOptions) -> set[str]:
    """Squeezed names whose presence marks a row as this table's header."""
    return {name for role in ROLES[table] for name in role_names(table, role, options)}


def usual_column(columns: Sequence[str], table: str, role: str) -> list[int]:
    """The places of the columns that best fit the role."""
    if role in RANKED:
        return first_named(columns, " ".join(ROLES[table][role]))
    return next(filter(None, (matching(columns, group.split()) for group in ROLES[table][role])), [])


def only_column(places: Sequence[int], columns: Sequence[str], role: str, source: str) -> int:
    if len(places) > 1:
        names = [columns[place] for place in places]
        alike = len(set(map(squeezed, names))) < len(names)
        remedy = "Keep only one of them" if alike else f"Choose one with {COLUMN_FLAGS[role]} NAME"
        raise PolyrecError(
            f"{source}: the columns {' and '.join(map(repr, names))} could each be the {role}. {remedy}."
        )
    return places[0]
