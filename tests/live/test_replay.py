"""Training's replay against serving."""

from dataclasses import replace

import numpy as np
import pytest

from polyrec.core.home import Home
from polyrec.core.schema.lists import ListOptions
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.pipeline.batch import Replayed
from polyrec.pipeline.bundle.following import Follower
from polyrec.pipeline.query import Query
from polyrec.pipeline.rank.features.definition import Inputs
from polyrec.pipeline.rank.features.table import USER_FEATURES, FeatureTable, candidate_features, names_of
from polyrec.training.data.cases import cases_at
from polyrec.training.data.loading import load_events
from polyrec.training.data.pace import pace_of
from polyrec.training.evaluation import replay as replaying
from polyrec.training.evaluation.since_training import as_trained, in_time_order
from tests.live.conftest import HOURS, reading
from tests.support.server import polyrec
from tests.support.shops import live_folder, live_report, write_table

ASKED_AT = 181  # the number of the later event that is asked about: a reader's second


def features_of(recommender, result):
    """Every feature of every candidate, by item id, and of the user."""
    outcome, groups = result.outcome, candidate_features(recommender.model.manifest)
    inputs = Inputs(recommender.model, outcome.batch.users, outcome.interests, outcome.candidates)
    rows = FeatureTable(groups, names_of(groups)).of(inputs, len(outcome.scores))
    user = FeatureTable(USER_FEATURES, names_of(USER_FEATURES)).of(inputs, 1)[0]
    return dict(
        zip(map(recommender.catalogue.item_id, outcome.candidates.items.tolist()), rows, strict=True), user=user
    )


def test_the_replays_features_are_servings_and_see_nothing_later(home, start, tmp_path, monkeypatch):
    monkeypatch.setattr(replaying, "_STEP_HALF_LIVES", 0)
    later = [event for hour in (HOURS, HOURS + 1) for event in reading(hour, start, np.random.default_rng(hour))]
    asked, opened, folder = later[ASKED_AT], Home.open(home), live_folder(home)

    def take_in(events):
        polyrec(
            "import",
            "--home",
            home,
            "--context-columns",
            "device",
            "--events",
            write_table(tmp_path / "new.csv", events),
        )

    def replayed(change=lambda events, _: events):
        with open_store(opened, Settings()) as store:
            recommender = as_trained(folder, opened, store)
        events, people = load_events(opened, recommender.catalogue, Settings())
        unread = in_time_order(events, events.positions > recommender.model.manifest.log_mark)
        events = change(events, unread[ASKED_AT:])
        replay = replaying.Replay(events, people, np.ones(len(events.users)), recommender.catalogue)
        (moment,) = replay.moments(
            recommender, cases_at(events, unread[ASKED_AT : ASKED_AT + 1], pace_of(events)), unread
        )
        return features_of(recommender, moment.ask(quotas={})[0])

    def other_future(events, future):
        items = events.items.copy()
        items[future] = 0
        return replace(events, items=items, products=items)

    take_in(later[:ASKED_AT])
    with open_store(opened, Settings()) as store:
        Follower((serving := as_trained(folder, opened, store)).model, opened, store).catch_up()
        states, _ = store.read([asked["user_id"]])
    query = Query(50, 0.0, ListOptions(context={"device": asked["device"]}, explore=0), at=asked["timestamp"])
    served = features_of(serving, serving.run([query], states, Replayed(asked["timestamp"], {}))[0])

    take_in(later)
    trained, blind = replayed(), replayed(other_future)
    assert asked["item_id"] in served and len(served.keys() & trained.keys()) > 0.95 * len(served)
    for name in served.keys() & trained.keys():
        assert trained[name] == pytest.approx(served[name], abs=1e-4)
    assert trained.keys() == blind.keys() and all(np.array_equal(trained[name], blind[name]) for name in trained)


def test_the_report_goes_by_moment_and_age_beside_recounted_baselines(news_home):
    report = live_report(news_home)
    assert report["split"] == "time" and report["half_life_seconds"] < 6 * 3600 and len(report["by_age"]) == 4
    groups = {
        group["name"]: {row["name"]: row["metrics"]["ndcg@10"]["value"] for row in group["rows"]}
        for group in report["by_moment"]
    }
    assert groups.keys() == {"first click", "returning", "in a visit", "new item"}
    assert groups["new item"]["polyrec"] > groups["new item"]["retrieval only"] + 0.1
    assert {"followers", "popular"} < groups["in a visit"].keys()
    assert {source["name"]: source["share_of_hits"] for source in report["sources"]}["popular"] > 0
