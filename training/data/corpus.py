"""Everything that one training run learns from, read once."""

import numpy as np
import orjson

from polyrec.core.home import Home
from polyrec.core.settings import Settings
from polyrec.pipeline.bundle.vocabulary import Vocabularies, Vocabulary
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.recommender import Recommender
from polyrec.training.build.content import ContentBuilder
from polyrec.training.continuation import Parent, lineage_after
from polyrec.training.data.events import Histories, People
from polyrec.training.data.floods import without_floods
from polyrec.training.data.joining import check_join
from polyrec.training.data.loading import load_events
from polyrec.training.data.pace import pace_of
from polyrec.training.data.repeats import Repeats
from polyrec.training.data.splits import Fold, has_enough, no_split, split_events, split_new_events
from polyrec.training.evaluation.replay import NO_EVENTS, Replay
from polyrec.training.workspace import Plan, Workspace

_VOCABULARY_SAMPLE = 50_000


class Corpus:
    def __init__(
        self, home: Home, catalogue: Catalogue, settings: Settings, live: Recommender | None, from_scratch: bool
    ) -> None:
        rng = np.random.default_rng(settings.seed)
        self.catalogue = catalogue
        events, people = load_events(home, catalogue, settings)
        check_join(events, catalogue)
        self.log_mark = int(events.positions.max(initial=0))
        self.events = events = without_floods(events)
        self.unread = events.positions > live.model.manifest.log_mark if live else None
        repeats = Repeats(events, catalogue.product_count)
        self.event_types, self.is_return = repeats.event_types(settings.event_weights), repeats.is_return
        self.gains = repeats.gains(self.event_types)
        self.repeats = bool(self.gains[self.is_return].any())
        self.parent: Parent | None = None
        if has_enough(events, catalogue.product_count if catalogue.field_names - {"item_id"} else 0):
            self.split = split_events(events, self.gains, pace_of(events), self.repeats, self.unread, rng)
        else:
            self.split = no_split(events)
        if live and not from_scratch:
            self._continue_from(live, settings, rng)
        self.content = ContentBuilder(catalogue, rng)
        self.replay = Replay(events, people, self.gains, catalogue)
        self.vocabularies = (
            self.parent.recommender.model.vocabularies if self.parent else _vocabularies(events, people, rng)
        )
        tokens_of = self.vocabularies.attributes.tokens
        self.attributes = np.array([tokens_of(orjson.loads(text or b"{}")) for text in people.attributes], np.int64)
        self.attributes = self.attributes.reshape(-1, self.vocabularies.attributes.width)

    def _continue_from(self, live: Recommender, settings: Settings, rng: np.random.Generator) -> None:
        """If it may. Its ranker fits only the kind of split, and the rule for seen items, that it learned under."""
        unread, manifest = self.events.positions > live.model.manifest.log_mark, live.model.manifest
        lineage = lineage_after(live.model.folder, settings, int(unread.sum()))
        same_rules = all(manifest.event_type(name) == kind for name, kind in self.event_types.items())
        if lineage and same_rules and lineage.split == self.split.kind:
            self.parent = Parent(live, lineage)
            self.split = split_new_events(self.events, self.split, unread, rng)

    def replayed_after(self, fold: Fold) -> np.ndarray:
        """The events that a replay has yet to count for this fold's model, in order of time."""
        return self.events.in_time_order[fold.read :] if self.split.kind == "time" else NO_EVENTS

    def hand_over(self, workspace: Workspace, settings: Settings) -> None:
        """Writes what the torch stages read."""
        attributes, split = self.vocabularies.attributes, self.split
        plan = Plan(
            encoder=settings.encoder,
            interests=settings.interests,
            seed=settings.seed,
            max_epochs=settings.max_epochs,
            split=split.kind,
            repeats=self.repeats,
            attribute_tokens=attributes.size,
            attribute_unknowns=[field.unknown for field in attributes.fields],
            context_tokens=self.vocabularies.context.size,
            continued=self.parent is not None,
        )
        workspace.plan.write_text(plan.model_dump_json())
        workspace.write_arrays(
            **self.events.arrays(),
            gains=self.gains,
            table_tokens=self.content.table_tokens,
            attributes=self.attributes,
            fold_ends=np.array([fold.ends for fold in split.folds]),
            known_ends=self.events.starts[:-1] if self.unread is None else self.events.ends_where(~self.unread),
            **{f"validation_{name}": values for name, values in split.validation._asdict().items()},
        )
        if self.parent:
            self.parent.hand_over(workspace, self.catalogue)


def _vocabularies(events: Histories, people: People, rng: np.random.Generator) -> Vocabularies:
    def vocabulary(texts: list[bytes], chosen: np.ndarray) -> Vocabulary:
        sample = rng.permutation(chosen)[:_VOCABULARY_SAMPLE].tolist()
        return Vocabulary.fit([orjson.loads(texts[at]) for at in sample])

    return Vocabularies(
        attributes=vocabulary(people.attributes, np.flatnonzero([bool(text) for text in people.attributes])),
        context=vocabulary(people.contexts, _context_per_person(events, rng)),
    )


def _context_per_person(events: Histories, rng: np.random.Generator) -> np.ndarray:
    """One each, so that no value enters a model on one person's account."""
    at = rng.permutation(np.flatnonzero(events.contexts[: len(events.users)]))
    return events.contexts[at[np.unique(events.users[at], return_index=True)[1]]]
