"""How well items that training never saw are recommended once `PUT /items` adds them.

    python -m benchmarks.new_items events.csv items.csv [--hide-columns category department]

A tenth of the items and a fifth of the users are kept out of training. Each such user's history of trained items
then asks for 50 of the new items, and the new items that the user really chose are the targets.

With --hide-columns, polyrec never sees those columns and must go by topics. The first one is then taken as the truth,
to compare the variety of the users' lists of ten at lambda 0 and at the suggested lambda.
"""

import argparse
import csv
import random
import tempfile
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from statistics import fmean

from benchmarks.shop import cost_of, report
from polyrec import Client
from tests.support.server import serving
from tests.support.shops import write_table

N = 50


def report_variety(client: Client, histories: list[list[str]], truth: dict[str, str]) -> None:
    """Diversity is the share of a list's pairs that differ in their true category."""
    for diversity in (0, None):
        replies = [client.recommend(n=10, diversity=diversity, history=history, explore=0) for history in histories]
        lists = [[truth[item.item_id] for item in reply.items] for reply in replies]
        report(
            diversity_weight=replies[0].diversity,
            true_diversity=round(fmean(one != other for kinds in lists for one, other in combinations(kinds, 2)), 4),
            true_categories=round(fmean(len(set(kinds)) for kinds in lists), 2),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs=2, help="events in time order, then items")
    parser.add_argument("--hide-columns", nargs="+", default=[], metavar="NAME")
    args = parser.parse_args()
    events, items = (list(csv.DictReader(path.read_text("utf-8").splitlines())) for path in args.files)
    truth = {item["item_id"]: item[name] for name in args.hide_columns[:1] for item in items}
    items = [{name: value for name, value in item.items() if name not in args.hide_columns} for item in items]
    draw, users = random.Random(0), sorted({event["user_id"] for event in events})
    new = {item["item_id"] for item in draw.sample(items, len(items) // 10)}
    held_out = set(draw.sample(users, len(users) // 5))
    histories, targets, taught = defaultdict(list), defaultdict(set), []
    for event in events:
        user, item = event["user_id"], event["item_id"]
        if user in held_out and item in new:
            targets[user].add(item)
        elif user in held_out:
            histories[user].append(item)
        elif item not in new:
            taught.append(event)

    with tempfile.TemporaryDirectory() as scratch:
        folder, old = Path(scratch), [item for item in items if item["item_id"] not in new]
        files = (
            "--events",
            write_table(folder / "events.csv", taught),
            "--items",
            write_table(folder / "items.csv", old),
        )
        cost_of("train", "--home", folder / "home", *files)
        with serving(folder / "home") as server, Client(server.url) as client:
            if truth:
                report_variety(client, list(histories.values())[:1000], truth)
            client.put_items([item | {"arrival": "new"} for item in items if item["item_id"] in new])
            recalls = []
            for user, wanted in targets.items():
                listed = client.recommend(n=N, diversity=0, history=histories[user], filter={"arrival": "new"}).items
                recalls.append(len(wanted & {item.item_id for item in listed}) / len(wanted))
    recall, chance = fmean(recalls), N / len(new)
    report(
        new_items=len(new),
        users=len(recalls),
        recall=round(recall, 4),
        random=round(chance, 4),
        ratio=round(recall / chance, 2),
    )


if __name__ == "__main__":
    main()
