"""What a row of the log holds.

kind    user_id     item_id   body
event   the owner   the item  its context
user    the user              a patch of attributes, in which null removes a field
item                the item  a patch of the record
merge   the source            the target's id, as a JSON string

An imported patch's `identity` is a digest of the row that it came from, by which the next import knows that row.
"""

COLUMNS = {
    "position": "BIGINT",
    "kind": "VARCHAR",
    "live": "BOOLEAN",
    "user_id": "VARCHAR",
    "item_id": "VARCHAR",
    "timestamp_ms": "BIGINT",
    "type": "VARCHAR",
    "identity": "UBIGINT",
    "request_id": "VARCHAR",
    "body": "VARCHAR",
    "value": "DOUBLE",
    "order_id": "VARCHAR",
}
NO_ROWS = f"SELECT {', '.join(f'NULL::{type} AS {name}' for name, type in COLUMNS.items())} WHERE false"
PATCH_KINDS = ("item", "user")

# The `type` of an item row that withdraws an item because a full feed lacks it,
ABSENT = "absent"
# and of one that holds what a table of events says about an item.
DESCRIBED = "described"
