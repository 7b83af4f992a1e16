"""A model for a catalogue that has too few events: words stand in for behaviour, until the live state has some."""

import numpy as np

from polyrec.core.errors import PolyrecError
from polyrec.training.data.corpus import Corpus
from polyrec.training.data.splits import LEAST_EVENTS, LEAST_USERS
from polyrec.training.workspace import FITTED_COUNTS, FITTED_VECTORS, SAMPLE_INTERESTS, RunningStage, Workspace

# Sparse words find twice what their dense summary does, which only breaks ties and serves embeddings.
BLEND = {"words_mean": 30.0, "popular_now": 0.2}
_SAMPLE = 500


def start_encoder(workspace: Workspace, corpus: Corpus) -> RunningStage:
    """Leaves what a fit would."""
    if corpus.catalogue.field_names <= {"item_id"}:
        usable = corpus.events.lengths[corpus.events.lengths >= 2]
        raise PolyrecError(
            f"Too few events to train: {len(usable)} users have two or more, with {usable.sum()} between them. "
            f"Import at least {LEAST_EVENTS} events of at least {LEAST_USERS} such users, or a catalogue with titles."
        )
    (folder := workspace.unfinished_fold(0)).mkdir()
    vectors = corpus.content.vectors_without_events()
    np.save(folder / FITTED_VECTORS, vectors)
    np.save(folder / FITTED_COUNTS, np.ones(len(vectors)))
    np.save(folder / SAMPLE_INTERESTS, vectors[:: len(vectors) // _SAMPLE + 1])
    return workspace.start_stage("fitting.unfitted_encoder")
