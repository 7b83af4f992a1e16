"""Models learn what was planted in generated data."""

import numpy as np
import pytest

from tests.support.shops import (
    GROUP_SIZE,
    GROUPS,
    START,
    ask,
    ask_scores,
    group_of,
    item,
    live_report,
    seeded,
    tasteful_events,
    tasteful_history,
    train,
)


def uneven_history(rng, groups):
    """The first taste has most of the events, and each group has its favourites."""
    chances = 1 / np.arange(1, GROUP_SIZE + 1)
    places = (rng.choice(GROUP_SIZE, count, replace=False, p=chances / chances.sum()) for count in (9, 4, 3, 2))
    return rng.permutation([item(group, place) for group, own in zip(groups, places, strict=True) for place in own])


def test_four_interests_cover_planted_tastes_and_one_covers_fewer(tmp_path):
    rng = seeded()
    tastes = [rng.permutation(100)[:4] for _ in range(2100)]
    histories = [uneven_history(rng, groups).tolist() for groups in tastes]
    events = [{"user_id": user, "item_id": item_id} for user in range(100, 2100) for item_id in histories[user]]
    covered = {}
    for interests in (1, 4):
        train(tmp_path / f"k{interests}", "--interests", interests, "--no-ranker", events=events)
        lists = ask(tmp_path / f"k{interests}", [{"history": history} for history in histories[:100]], n=20)
        found = (list(map(group_of, item_ids)) for item_ids in lists)
        covered[interests] = np.mean(list(map(np.isin, tastes, found)))
    assert covered[4] > 0.9 and covered[4] > covered[1] + 0.05, covered
    assert live_report(tmp_path / "k4")["interests"]["mean_cosine"] < 0.5


@pytest.mark.parametrize("encoder", ["comirec-sa", "comirec-dr", "mgnm"])
def test_each_papers_encoder_learns_and_serves(tmp_path, encoder):
    train(
        tmp_path / "home",
        "--encoder",
        encoder,
        "--max-epochs",
        3,
        events=tasteful_events(seeded(), range(400), tastes=1),
    )
    (found,) = ask(tmp_path / "home", [{"history": [item(7, place) for place in range(3)]}])
    assert sum(group_of(item_id) == 7 for item_id in found) >= 8


def test_the_cold_tower_doubles_popularitys_recall(tmp_path):
    rng = seeded()
    users = [{"user_id": user, "club": f"club {user % GROUPS}", "noise": rng.integers(4)} for user in range(600)]
    events = [
        {"user_id": user, "item_id": i} for user in range(600) for i in tasteful_history(rng, [user % GROUPS], 10)
    ]
    train(tmp_path / "home", "--no-ranker", events=events, users=users)
    *cold, popular = ask(
        tmp_path / "home", [*({"attributes": {"club": f"club {g}"}} for g in range(GROUPS)), {}], n=GROUP_SIZE
    )

    def recall(lists):
        return np.mean([group_of(item_id) == group for group, found in enumerate(lists) for item_id in found])

    assert recall(cold) > max(2 * recall([popular] * GROUPS), 0.5)


def test_a_shop_with_repeats_lists_seen_items_and_follows_context(tmp_path):
    rng, events = seeded(), []
    for user in range(400):
        staples = [item(user % 10, place) for place in rng.permutation(GROUP_SIZE)[:3]]
        for day in rng.permutation(60)[:12]:
            app = rng.random() < 0.5
            visit = {
                "user_id": user,
                "timestamp": START + 86_400 * int(day),
                "type": "purchase",
                "device": "app" if app else "web",
            }
            events += [
                visit | {"item_id": item_id}
                for item_id in (rng.choice(staples), item(19, 1) if app else rng.choice(staples))
            ]
    train(tmp_path / "home", "--context-columns", "device", events=events)
    report, history = live_report(tmp_path / "home"), [*(item(3, place) for place in (4, 5, 6)), item(19, 1)] * 4
    assert (report["split"], report["repeats"]) == ("time", {"purchase": True})

    past = [{"item_id": item_id, "timestamp": START + 86_400 * 3 * at} for at, item_id in enumerate(history)]
    bodies = [
        {"history": past} | extra
        for extra in ({"context": {"device": "web"}}, {"context": {"device": "app"}}, {"include_seen": False})
    ]
    web, app, unseen = ask_scores(tmp_path / "home", bodies)
    assert set(list(web)[:4]) == set(history) and not set(unseen) & set(history)
    in_app, on_web = (
        scores[item(19, 1)] - np.mean([scores[staple] for staple in history[:3]]) for scores in (app, web)
    )
    assert in_app > on_web + 0.5
