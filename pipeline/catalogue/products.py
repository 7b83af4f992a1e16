"""Products and their variants. An item without a group_id is a product by itself."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from polyrec.core.records import key_of
from polyrec.pipeline.catalogue.fields import Record, members
from polyrec.pipeline.catalogue.growing import Columns
from polyrec.pipeline.catalogue.table import KeyedRows
from polyrec.pipeline.kernel import kernel


@kernel
def _move(rows: np.ndarray, products: np.ndarray, product_of: np.ndarray, links: tuple[np.ndarray, ...]) -> None:
    """Puts each item at the end of its product's chain, after taking it out of the chain that it was in."""
    first, last, previous, following = links
    for i in range(len(rows)):
        row, old, new = rows[i], product_of[rows[i]], products[i]
        if old == new:
            continue
        if old >= 0:
            before, after = previous[row], following[row]
            if before < 0:
                first[old] = after
            else:
                following[before] = after
            if after < 0:
                last[old] = before
            else:
                previous[after] = before
        if first[new] < 0:
            first[new], previous[row] = row, -1
        else:
            following[last[new]], previous[row] = row, last[new]
        last[new], following[row], product_of[row] = row, -1, new


def _product_key(record: Record, item_key: int) -> int:
    group = members("group_id", record.get("group_id"))
    # The prefix keeps group 7 apart from an item 7 that has no group.
    return key_of(f"\0group:{group[0]}") if group else item_key


class Products:
    """Each product's variants form a chain, in the order in which they joined it."""

    def __init__(self, folder: Path | None) -> None:
        self.rows = KeyedRows(folder, "products", first_variant=np.int32, last_variant=np.int32)
        self.variants = Columns(folder, "variants", product_of=np.int32, previous=np.int32, next_variant=np.int32)

    def put(self, rows: np.ndarray, records: Sequence[Record], item_keys: np.ndarray) -> np.ndarray:
        """Files items under their products. Returns the products that they were in before, -1 for new items."""
        known_products, known_items = self.rows.count, self.variants.count
        products = self.rows.add(np.fromiter(map(_product_key, records, item_keys.tolist()), np.uint64))
        self.variants.grow_to(int(rows.max()) + 1)
        product_of, first_variant = self.variants["product_of"], self.rows["first_variant"]
        first_variant[known_products : self.rows.count] = -1
        product_of[known_items : self.variants.count] = -1
        before = product_of[rows]
        links = first_variant, self.rows["last_variant"], self.variants["previous"], self.variants["next_variant"]
        _move(rows, products, product_of, links)
        return before

    def save(self, folder: Path) -> None:
        self.rows.save(folder)
        self.variants.save(folder)
