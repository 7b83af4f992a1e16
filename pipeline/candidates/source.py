"""What a candidate source is: one function from a batch to the products that it proposes for each user."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.pool import FIRST
from polyrec.pipeline.users.interests import Interests


class Proposals(NamedTuple):
    products: np.ndarray  # a row for each user, or one row for all; int32, best first, padded with -1
    quotas: np.ndarray  # how many of them each user takes. The pool skips those that are not eligible
    rule: int = FIRST


# The last argument is each user's quota, which training chooses and a longer list raises.
Propose = Callable[[Model, Batch, Interests, np.ndarray], Sequence[Proposals]]


class CandidateSource(NamedTuple):
    name: str
    propose: Propose
    most: int  # its quota for a list of 50 before training has chosen one; 0 if it sets its own
    least: int  # what training leaves it, however little it brought


def source(most: int = 0, least: int = 0) -> Callable[[Propose], CandidateSource]:
    return lambda propose: CandidateSource(propose.__name__, propose, most, least)
