"""What the user may say about their files, and the limits on them. Light enough for `--help` to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

TABLES = ("events", "items", "users")

MAX_ROW_CHARACTERS = 2_000_000
MAX_COLUMNS = 20_000  # more than a spreadsheet has
MAX_KEYS = 2000  # of a JSON object
MAX_LIST_ITEMS = 10_000  # of one event
MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
MAX_SHEET_CELLS = 50_000_000
MAX_SKIPPED_PERCENT = 5.0

# The flag that names the column for each role.
COLUMN_FLAGS = {
    "user_id": "--user-column",
    "visitor_id": "--visitor-column",
    "item_id": "--item-column",
    "timestamp": "--time-column",
    "type": "--type-column",
    "event_id": "--event-id-column",
    "order_id": "--order-column",
    "session_id": "--session-column",
    "rating": "--rating-column",
    "quantity": "--quantity-column",
    "price": "--price-column",
    "value": "--value-column",
    "order_status": "--order-status-column",
    "title": "--title-column",
    "description": "--description-column",
    "embedding": "--embedding-column",
    "category": "--category-column",
    "group_id": "--group-column",
    "image_url": "--image-column",
    "published_at": "--published-column",
    "expires_at": "--expires-column",
    "available": "--available-column",
    "active": "--active-column",
    "status": "--status-column",
    "stock": "--stock-column",
    "backorder": "--backorder-column",
}


@dataclass(frozen=True)
class ImportOptions:
    locations: Mapping[str, Sequence[str]] = field(repr=False)  # paths and URLs by table, like the next three
    queries: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for files that have none
    sheets: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by role; each table uses the name it has
    ignored: Sequence[str] = ()
    item_attributes: Sequence[str] = ()
    user_attributes: Sequence[str] = ()
    context: Sequence[str] = ()
    category_flags: Sequence[str] = ()
    encoding: str = "utf-8"
    separator: str | None = None
    date_order: str | None = None
    time_zone: str = "UTC"
    decimal: str | None = None
    event_type: str | None = None
    rating_scale: float | None = None
    max_skipped: float = MAX_SKIPPED_PERCENT
