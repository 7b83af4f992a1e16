"""Everything that one training run learns from, read once."""

import numpy as np
import orjson

from polyrec.core.home import Home
from polyrec.core.settings import Settings
from polyrec.pipeline.bundle.vocabulary import Vocabularies, Vocabulary
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.training.build.content import ContentBuilder
from polyrec.training.data.events import Histories
from polyrec.training.data.floods import without_floods
from polyrec.training.data.joining import check_join
from polyrec.training.data.loading import load_events
from polyrec.training.data.pace import pace_of
from polyrec.training.data.repeats import Repeats
from polyrec.training.data.splits import Fold, has_enough, no_split, split_events
from polyrec.training.evaluation.replay import NO_EVENTS, Replay
from polyrec.training.workspace import Plan, Workspace

_VOCABULARY_SAMPLE = 50_000


class Corpus:
    def __init__(self, home: Home, catalogue: Catalogue, settings: Settings, live_mark: int | None) -> None:
        """`live_mark` is the last position in the log that the live model read."""
        rng = np.random.default_rng(settings.seed)
        self.catalogue = catalogue
        events, people = load_events(home, catalogue, settings.event_weights)
        check_join(events, catalogue)
        self.log_mark = int(events.positions.max(initial=0))
        self.events = events = without_floods(events)
        self.unread = None if live_mark is None else events.positions > live_mark
        repeats = Repeats(events, catalogue.product_count)
        self.event_types, self.is_return = repeats.event_types(settings.event_weights), repeats.is_return
        self.gains = repeats.gains(self.event_types)
        self.repeats = bool(self.gains[self.is_return].any())
        learnable = has_enough(events, catalogue.product_count if catalogue.field_names - {"item_id"} else 0)
        self.split = (
            split_events(events, self.gains, pace_of(events), self.repeats, self.unread, rng)
            if learnable
            else no_split(events)
        )
        self.content = ContentBuilder(catalogue, rng)
        self.replay = Replay(events, people, self.gains, catalogue)

        def vocabulary(texts: list[bytes], chosen: np.ndarray) -> Vocabulary:
            sample = rng.permutation(chosen)[:_VOCABULARY_SAMPLE].tolist()
            return Vocabulary.fit([orjson.loads(texts[at]) for at in sample])

        self.vocabularies = Vocabularies(
            attributes=vocabulary(people.attributes, np.flatnonzero([bool(text) for text in people.attributes])),
            context=vocabulary(people.contexts, _context_per_person(events, rng)),
        )
        tokens_of = self.vocabularies.attributes.tokens
        self.attributes = np.array([tokens_of(orjson.loads(text or b"{}")) for text in people.attributes], np.int64)
        self.attributes = self.attributes.reshape(-1, self.vocabularies.attributes.width)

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
        )
        workspace.plan.write_text(plan.model_dump_json())
        self.events.save(workspace.events)
        np.savez(
            workspace.encoder_inputs,
            gains=self.gains,
            table_tokens=self.content.table_tokens,
            attributes=self.attributes,
            fold_ends=np.array([fold.ends for fold in split.folds]),
            **{f"validation_{name}": values for name, values in split.validation._asdict().items()},
        )


def _context_per_person(events: Histories, rng: np.random.Generator) -> np.ndarray:
    """One each, so that no value enters a model on one person's account."""
    at = rng.permutation(np.flatnonzero(events.contexts[: len(events.users)]))
    return events.contexts[at[np.unique(events.users[at], return_index=True)[1]]]
