"""Models learn what was planted in generated data."""

import numpy as np
import pytest

from tests.support.shops import (
    GROUP_SIZE,
    GROUPS,
    START,
    ask,
    group_of,
    item,
    live_report,
    seeded,
    tasteful_events,
    tasteful_history,
    train,
)


def test_four_interests_cover_planted_tastes_and_one_covers_fewer(tmp_path):
    rng = seeded()
    events = tasteful_events(rng, range(800), tastes=4)
    tastes = [rng.permutation(GROUPS)[:4] for _ in range(100)]
    bodies = [{"history": tasteful_history(rng, groups, each=4)} for groups in tastes]
    covered = {}
    for interests in (1, 4):
        train(tmp_path / f"k{interests}", "--interests", interests, "--no-ranker", events=events)
        lists = ask(tmp_path / f"k{interests}", bodies, n=40)
        covered[interests] = np.mean(
            [np.isin(g, list(map(group_of, ids))).mean() for g, ids in zip(tastes, lists, strict=True)]
        )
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
                for item_id in (rng.choice(staples), item(19, int(app)) if app else rng.choice(staples))
            ]
    train(tmp_path / "home", "--context-columns", "device", events=events)
    report, history = live_report(tmp_path / "home"), [item(3, place) for place in (4, 5, 6)] * 4
    assert (report["split"], report["repeats"]) == ("time", {"purchase": True})

    bodies = [
        {"history": history} | extra
        for extra in ({"context": {"device": "web"}}, {"context": {"device": "app"}}, {"include_seen": False})
    ]
    web, app, unseen = ask(tmp_path / "home", bodies)
    assert set(web[:3]) == set(history) and not set(unseen) & set(history)
    assert app.index(item(19, 1)) < [*web, item(19, 1)].index(item(19, 1))
