"""What the accuracy benchmarks do: train from tables, ask for lists, and score them."""

import argparse
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

import httpx
import numpy as np

from benchmarks.accuracy.datasets import Row
from benchmarks.shop import cost_of
from polyrec.training.evaluation.metrics import Scores
from tests.support.shops import write_table

N = 50


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--train", type=shlex.split, default=[], metavar="FLAGS", help='such as --train="--seed 1"')
    parser.add_argument("--homes", type=Path, metavar="DIR", help="keep the trained homes here, and use those found")
    return parser


def train(home: Path, scratch: Path, flags: list[str], **tables: list[Row]) -> dict[str, float]:
    """What it cost."""
    files = [f"--{name}={write_table(scratch / f'{name}.csv', rows)}" for name, rows in tables.items() if rows]
    return cost_of("train", f"--home={home}", *files, *flags)


def train_once(home: Path, scratch: Path, flags: list[str], **tables: list[Row]) -> dict[str, float]:
    return {} if home.exists() else train(home, scratch, flags, **tables)


def ask(api: httpx.Client, user_id: str, body: Row, diversity: float = 0) -> list[str]:
    reply = api.post("/recommend", params={"user_id": user_id, "n": N, "lambda": diversity}, json=body)
    found = reply.raise_for_status().json()
    items = [item["item_id"] for item in found["items"]]
    if len(set(items)) < N or found.get("degraded"):
        raise SystemExit(f"The list for {user_id} is short, repeats an item or is degraded: {reply.text[:200]}")
    return items


def score(lists: Sequence[list[str]], targets: Sequence[Collection[str]], items: list[Row]) -> dict[str, np.ndarray]:
    """Each list's figures, by their names. Diversity goes by an item's first category."""
    number = {item["item_id"]: row for row, item in enumerate(items)}
    names, codes = np.unique([(item.get("category") or "").partition("|")[0] for item in items], return_inverse=True)
    return Scores(
        [np.array([number[item] for item in listed]) for listed in lists],
        [{number[item] for item in wanted} for wanted in targets],
        np.where(names[codes] == "", -1, codes),
    ).per_case


def with_error(values: np.ndarray) -> str:
    return f"{values.mean():.4f} +- {values.std(ddof=1) / len(values) ** 0.5:.4f}"
