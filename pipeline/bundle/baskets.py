"""What is chosen together: links like those of the bundle's tables, counted only inside a basket."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.catalogue.growing import load_shared, save_with_spare

_FOLDER = "baskets"


class Links(NamedTuple):
    ends: np.ndarray  # product p's neighbours are linked[ends[p, 0] : ends[p, 1]]
    linked: np.ndarray
    weights: np.ndarray  # a column for each of LINKS


class Baskets(NamedTuple):
    links: Links
    bought: bool  # else a basket is all that a visit looked at, alternatives included

    def save(self, bundle: Path) -> None:
        (folder := bundle / _FOLDER).mkdir()
        save_with_spare(folder / "ends.npy", self.links.ends)
        np.save(folder / "linked.npy", self.links.linked)
        np.save(folder / "weights.npy", self.links.weights)
        np.save(folder / "bought.npy", self.bought)


def load_baskets(bundle: Path) -> Baskets | None:
    if not (folder := bundle / _FOLDER).exists():
        return None
    links = Links(*(load_shared(folder / f"{name}.npy") for name in Links._fields))
    return Baskets(links, bool(np.load(folder / "bought.npy")))
