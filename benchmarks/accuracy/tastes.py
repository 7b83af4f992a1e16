"""How many of a held-out user's later categories a list of ten covers, with four interests and with one.

python -m benchmarks.accuracy.tastes DATA [NAME ...] [--interests 4 1] [--homes DIR]

Each model gives the list at lambda 0, the list that covers tastes and has next to no penalty, and the default list.
The users and files are those of frozen.py, whose homes serve for four interests.
"""

import tempfile
from pathlib import Path

import httpx
import numpy as np

from benchmarks.accuracy.datasets import READERS, Dataset
from benchmarks.accuracy.frozen import Case, split, tables_of, without_user
from benchmarks.accuracy.harness import parser_for, score, train_once, with_error
from benchmarks.shop import report
from polyrec.pipeline.recommender import LEAST_LAMBDA
from polyrec.training.evaluation.metrics import NDCG
from tests.support.server import serving

DEFAULT_INTERESTS = 4
LISTS = {"lambda 0": {"lambda": 0}, "tastes alone": {"lambda": LEAST_LAMBDA}, "default": {}}


def list_of_ten(api: httpx.Client, case: Case, query: dict[str, float]) -> list[str]:
    body = {"history": list(map(without_user, case.history))}
    reply = api.post("/recommend", params={"user_id": case.user_id, **query}, json=body)
    return [item["item_id"] for item in reply.raise_for_status().json()["items"]]


def measure(data: Dataset, cases: list[Case], home: Path, /, **labels: object) -> None:
    category = {item["item_id"]: (item.get("category") or "").partition("|")[0] for item in data.items}
    targets = [{event["item_id"] for event in case.later} for case in cases]
    wanted = [set(map(category.get, own)) for own in targets]
    with serving(home) as server, httpx.Client(base_url=server.url, timeout=60, trust_env=False) as api:
        for name, query in LISTS.items():
            lists = [list_of_ten(api, case, query) for case in cases]
            covered = np.array([len(own & set(map(category.get, ids))) for own, ids in zip(wanted, lists, strict=True)])
            figures = {
                "covered": covered,
                "share": covered / list(map(len, wanted)),
                NDCG: score(lists, targets, data.items)[NDCG],
            }
            report(**labels, list=name, **{figure: with_error(values) for figure, values in figures.items()})


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--interests", type=int, nargs="+", default=[DEFAULT_INTERESTS, 1])
    args = parser.parse_args()
    for name in args.names or ("amazon-beauty", "ml-1m"):
        data = READERS[name](args.data / name)
        events, cases = split(data)
        for count in args.interests:
            with tempfile.TemporaryDirectory() as folder:
                home = (args.homes or Path(folder)) / (name if count == DEFAULT_INTERESTS else f"{name}-{count}")
                train_once(home, Path(folder), [*args.train, f"--interests={count}"], **tables_of(data, events))
                measure(data, cases["warm"], home, data=name, interests=count)


if __name__ == "__main__":
    main()
