"""Training, the gate and the commands around model versions."""

import json
import shutil
import subprocess
import time

import pytest

from polyrec.core.home import TRAINING_LOCK, Home
from polyrec.core.registry import Registry
from tests.support.server import POLYREC, environment, polyrec
from tests.support.shops import (
    GROUPS,
    ask,
    live_folder,
    live_report,
    seeded,
    tasteful_events,
    tasteful_history,
    train,
    write_table,
)

EVENTS = tasteful_events(seeded(), range(500))
BODIES = [{"history": tasteful_history(seeded(seed), [seed % GROUPS, 3])} for seed in range(30)]
QUICK = ("--max-epochs", 8)


@pytest.fixture(scope="module")
def first_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("lifecycle") / "home"
    train(home, *QUICK, events=EVENTS)
    return home


@pytest.fixture
def home(first_home, tmp_path):
    return shutil.copytree(first_home, tmp_path / "home")


def checksums(home):
    files = json.loads((live_folder(home) / "manifest.json").read_text())["checksums"]
    return {
        name: value
        for name, value in files.items()
        if not name.startswith(("report", "lineage", "catalogue/catalogue"))
    }


def test_a_seed_repeats_exactly_and_does_not_undo_a_rollback(home):
    before, first = checksums(home), live_folder(home)
    train(home, *QUICK)
    assert live_folder(home) != first and checksums(home) == before

    # The same data gives no better model, so a rollback stands.
    polyrec("models", "rollback", "--home", home)
    done = train(home, "--max-epochs", 1, "--no-ranker", check=False)
    assert done.returncode == 3 and "rolled back to" in done.stdout and live_folder(home) == first


def test_the_gate_stops_a_model_trained_on_shuffled_events(home):
    events, live = tasteful_events(seeded(1), range(500, 2000)), live_folder(home)
    shuffled = [
        event | {"item_id": other["item_id"]} for event, other in zip(events, seeded().permutation(events), strict=True)
    ]
    done = train(home, *QUICK, events=shuffled, check=False)
    assert done.returncode == 3 and "Gate failed" in done.stdout and live_folder(home) == live
    stopped = Registry(Home.open(home)).versions()[-1]
    assert "failed" in polyrec("models", "list", "--home", home).stdout

    polyrec("models", "promote", stopped, "--home", home)
    assert live_folder(home).name == stopped
    polyrec("models", "rollback", "--home", home)
    assert live_folder(home) == live


def test_good_new_events_are_scored_and_pass_the_gate_under_torchrun(home, tmp_path):
    polyrec(
        "import", "--home", home, "--events", write_table(tmp_path / "new.csv", tasteful_events(seeded(1), range(800)))
    )
    since = json.loads(polyrec("evaluate", "--home", home, "--json").stdout)["since_training"]
    assert since["test_users"] == 500 and since["cold"]["users"] == 300
    train(home, *QUICK, "--torchrun=--nproc-per-node 2 --master-addr 127.0.0.1 --standalone --local-addr 127.0.0.1")
    assert "cases of new events" in live_report(home)["gate"]["reason"]


def test_four_shards_give_the_same_lists_as_one_and_old_versions_are_pruned(home):
    before, registry = ask(home, BODIES, n=50), Registry(Home.open(home))
    first = registry.live()
    polyrec("index", "--home", home, "--shards", 4)
    assert live_report(home)["index"]["shards"] == 4 and ask(home, BODIES, n=50) == before

    second = registry.live()
    for _ in range(3):
        polyrec("index", "--home", home, "--version", first, env={"POLYREC_KEEP_MODELS": "2"})
    assert registry.versions()[:2] == [first, second] and len(registry.versions()) == 4


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("vectors.npy", lambda data: data[:-4] + b"junk", "damaged"),
        ("manifest.json", lambda data: data.replace(b'"format": 2', b'"format": 99'), "Upgrade polyrec"),
    ],
)
def test_a_damaged_or_newer_bundle_is_not_promoted(home, name, damage, message):
    live = live_folder(home)
    copy = shutil.copytree(live, live.with_name("000002-copy"))
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    done = polyrec("models", "promote", copy.name, "--home", home, check=False)
    assert done.returncode == 1 and message in done.stderr and live_folder(home) == live


def test_a_second_run_on_one_home_is_refused(home):
    with Home.open(home).lock(TRAINING_LOCK):
        done = train(home, check=False)
    assert done.returncode == 1 and "Wait for it to end" in done.stderr


def test_every_repeats_until_it_is_stopped(home):
    first, deadline = live_folder(home), time.monotonic() + 200
    command = [*POLYREC, "train", "--home", home, "--every", "1s", "--no-ranker", *map(str, QUICK)]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while len(Registry(Home.open(home)).versions()) < 2 and time.monotonic() < deadline:
            time.sleep(0.2)
        process.terminate()
    assert process.returncode == 0 and Registry(Home.open(home)).versions()[-1] > first.name


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train"], "polyrec train --events"),
        (["evaluate"], "polyrec train --events"),
        (["train", "--encoder", "bert"], "comirec-sa"),
        (["train", "--every", "soon"], "such as 30m"),
        (["models", "promote"], "promote VERSION"),
    ],
)
def test_mistakes_get_a_remedy(tmp_path, words, message):
    done = polyrec(*words, "--home", tmp_path / "home", check=False)
    assert done.returncode and message in done.stderr


def test_too_few_events_leave_no_model(tmp_path):
    done = train(tmp_path / "home", events=EVENTS[:30], check=False)
    assert done.returncode == 1 and "Import at least 50 events" in done.stderr
    assert not list((tmp_path / "home/models").iterdir())


def test_the_least_data_allowed_gives_full_lists(tmp_path):
    train(
        tmp_path / "home",
        events=[{"user_id": user, "item_id": (user + step) % 12} for user in range(10) for step in range(5)],
    )
    assert [len(found) for found in ask(tmp_path / "home", [{"history": ["1", "2"]}, {}])] == [10, 10]


def test_ids_that_do_not_join_make_no_model(tmp_path):
    events = [{"user_id": user, "item_id": 100 + (user + step) % 30} for user in range(40) for step in range(5)]
    done = train(
        tmp_path / "home",
        events=events,
        items=[{"item_id": f"{n:05}", "title": "A"} for n in range(100, 130)],
        check=False,
    )
    assert done.returncode == 1 and "for '001" in done.stderr and not list((tmp_path / "home/models").iterdir())


def test_a_catalogue_alone_gives_personal_lists_from_the_first_click(tmp_path):
    kinds = {"espresso coffee beans": "c", "yoga mat": "y", "trail running shoes": "r"}
    items = [
        {"item_id": f"{letter}{n}", "title": f"{kind} {letter}{n}"} for kind, letter in kinds.items() for n in range(30)
    ]
    train(tmp_path / "home", items=items)
    coffee, yoga, anonymous = ask(tmp_path / "home", [{"history": ["c1"]}, {"history": ["y1"]}, {}])
    assert ({found[0] for found in coffee}, {found[0] for found in yoga}, len(anonymous)) == ({"c"}, {"y"}, 10)
    assert live_report(tmp_path / "home")["split"] == "none"


def test_the_demo_refuses_a_home_with_real_data(home):
    assert "holds real data" in polyrec("demo", "--home", home, check=False).stderr
