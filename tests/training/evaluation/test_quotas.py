import numpy as np

from polyrec.pipeline.candidates.retrieval import SOURCES
from polyrec.training.evaluation.quotas import fewest_quotas

NAMES = [source.name for source in SOURCES]
NEVER = 30_000


def quotas_where(likely_places):
    """The candidate in place 20 needs a search 200 deep, and the others need next to none."""
    needs, chances = np.full((len(SOURCES), 100, 200), NEVER, np.int16), np.zeros((100, 200))
    needs[NAMES.index("search")] = 0
    needs[NAMES.index("search"), :, 20] = 200
    chances[:, likely_places] = 1
    return fewest_quotas(needs, chances)


def test_a_source_keeps_the_quota_that_its_hits_need_and_the_others_lose_theirs():
    quotas = quotas_where([3, 20])
    assert quotas["search"] == 200
    assert quotas["popular"] == SOURCES[NAMES.index("popular")].least


def test_a_quota_is_cut_where_the_next_candidates_are_as_good():
    assert quotas_where(slice(0, 60))["search"] == SOURCES[NAMES.index("search")].least
