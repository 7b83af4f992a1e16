"""The usual names of columns, and the role that each one plays in its table."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from polyrec.core.errors import PolyrecError
from polyrec.ingest.options import COLUMN_FLAGS, MAX_COLUMNS, ImportOptions

_USER = """customerid custid visitorid clientid memberid accountid buyerid shopperid personid reviewerid uid
    customernumber customerno userpseudoid distinctid"""
_ITEM = """productid sku variantid variantsku productsku itemsku skuid lineitemsku movieid articleid bookid contentid
    trackid songid videoid gameid stockcode productcode itemcode articlenumber itemnumber itemno iid"""
_ITEM_CODES = "asin isbn ean gtin upc barcode"
_EMAIL = "email customeremail useremail emailaddress billingemail"

# Per role, groups of names from most to least telling. Two columns in the best group are ambiguous.
ROLES: dict[str, dict[str, tuple[str, ...]]] = {
    "events": {
        "user_id": (f"userid {_USER}", "user customer visitor client member username", _EMAIL),
        "item_id": (f"itemid {_ITEM}", _ITEM_CODES, "item product movie article"),
        "timestamp": (
            "timestamp",
            """time date datetime ts eventtime eventtimestamp eventdate createdat occurredat orderdate ordertime
            orderedat invoicedate purchasedate purchasetime purchasedat transactiondate transactiondt transactiontime
            timestampms unixtime unixreviewtime tdat datecreated created orderpurchasetimestamp""",
        ),
        "type": ("type", "eventtype event eventname action actiontype behavior behaviortype behaviour interactiontype"),
        "event_id": ("eventid", "interactionid"),
        "order_id": (
            "orderid",
            "order ordernumber orderno invoice invoiceno invoiceid invoicenumber transactionid basketid receiptid",
        ),
        "session_id": ("sessionid", "session usersession visitid", "anonymousid"),
        "rating": ("rating", "stars starrating userrating bookrating"),
        "quantity": ("quantity", "qty lineitemquantity quantityordered itemquantity units"),
    },
    "items": {
        "item_id": ("itemid", _ITEM, "id", _ITEM_CODES, "item product movie article"),
        "title": ("title", "name productname itemname producttitle itemtitle movietitle booktitle prodname"),
        "category": (
            "category",
            "categories productcategory itemcategory categoryname genre genres",
            "producttype categoryid categorycode",
        ),
        "group_id": ("groupid", "itemgroupid parentsku"),
        "image_url": ("imageurl", "image imagelink imagesrc imgurl picture pictureurl"),
        "published_at": ("publishedat", "publishdate publisheddate availablefrom"),
        "expires_at": ("expiresat", "expirydate expirationdate availableuntil"),
        "available": (
            "available",
            "isavailable availability instock stockstatus",
        ),
        "active": ("active", "isactive enabled published ispublished"),
        "status": ("status", "productstatus"),
        "stock": ("stock", "inventory stockquantity stockqty stocklevel inventoryquantity inventoryqty"),
        "backorder": ("backorder", "backorders backordersallowed inventorypolicy"),
    },
    "users": {"user_id": ("userid", _USER, "id", "user customer visitor client member username", _EMAIL)},
}
REQUIRED = {"events": "item_id", "items": "item_id", "users": "user_id"}


@lru_cache(maxsize=MAX_COLUMNS)
def squeezed(name: str) -> str:
    """What is left of a name without case, spacing and punctuation."""
    return attribute_name(name).replace("_", "")


def attribute_name(name: str) -> str:
    """`List Price`, `listPrice` and `LIST_PRICE` all give `list_price`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\s!-/:-@\[-`{-~]+", "_", spaced.lower()).strip("_")


def matching(columns: Sequence[str], names: Sequence[str]) -> list[int]:
    """The places of the columns that have one of the names."""
    wanted = set(map(squeezed, names))
    return [place for place, column in enumerate(columns) if squeezed(column) in wanted]


def known_names(table: str, options: ImportOptions) -> set[str]:
    """Squeezed names whose presence marks a row as this table's header."""
    usual = {name for groups in ROLES[table].values() for group in groups for name in group.split()}
    return usual | {squeezed(name) for role in ROLES[table] for name in options.columns.get(role, ())}


def find_column(columns: Sequence[str], table: str, role: str, options: ImportOptions, source: str) -> int | None:
    """The place of the column that a flag names for the role, else of the one with a usual name."""
    named = matching(columns, options.columns.get(role, ()))
    taken = matching(columns, [name for other in ROLES[table] for name in options.columns.get(other, ())])
    usual = (
        [place for place in matching(columns, group.split()) if place not in taken] for group in ROLES[table][role]
    )
    places = named or next(filter(None, usual), [])
    if len(places) > 1:
        both = " and ".join(repr(columns[place]) for place in places)
        remedy = "Keep only one of them" if named else f"Choose one with {COLUMN_FLAGS[role]} NAME"
        raise PolyrecError(f"{source}: the columns {both} could each be the {role}. {remedy}.")
    return places[0] if places else None
