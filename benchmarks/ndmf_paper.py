"""Trains the NDMF network in its papers' setting: id embeddings, and each user's last item against 99 negatives.

    python -m benchmarks.ndmf_paper DATA

DATA holds ml-1m/ratings.dat.gz and ml-1m/movies.dat from GroupLens, and the NeuMF paper's
ncf-ml-1m/ml-1m.test.negative.gz. One more rating per user is held out to decide when to stop.
"""

import argparse
import gzip
import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from polyrec.pipeline.rank.novelty import long_tail_lift, user_breadth
from polyrec.training.build.diversity_factors import category_clusters, rarity
from polyrec.training.fitting.stage import HAS_BFLOAT16, Averaged
from polyrec.training.models.ndmf import Ndmf, Side

FACTORS, LAYERS, NEGATIVES, BATCH, MOST_EPOCHS = 32, (32, 16), 4, 2048, 20
NOVELTIES = (0.0, 0.1, 0.3, 1.0)


class Data(NamedTuple):
    pairs: np.ndarray  # [ratings, 2] for training
    validation: np.ndarray  # [users, 100], the rated item first
    test: np.ndarray
    genres: np.ndarray  # unit vectors
    breadth: np.ndarray
    rarity: np.ndarray


def read(folder: Path, rng: np.random.Generator) -> Data:
    text = gzip.decompress((folder / "ml-1m/ratings.dat.gz").read_bytes()).decode().replace("::", " ")
    users, movies, _, times = np.array(text.split(), np.int64).reshape(-1, 4).T
    numbers = {movie: number for number, movie in enumerate(dict.fromkeys(movies.tolist()))}
    pairs = np.stack([users - 1, [numbers[movie] for movie in movies.tolist()]], 1)[np.lexsort((times, users))]
    lines = gzip.decompress((folder / "ncf-ml-1m/ml-1m.test.negative.gz").read_bytes()).decode().splitlines()
    test = np.array([re.findall(r"\d+", line)[1:] for line in lines], np.int64)

    pairs = pairs[pairs[:, 1] != test[pairs[:, 0], 0]]
    last = np.diff(pairs[:, 0], append=-1) != 0
    validation = np.column_stack([pairs[last, 1], rng.integers(len(numbers), size=(len(test), 99))])
    pairs = pairs[~last]

    rows = (line.split("::") for line in (folder / "ml-1m/movies.dat").read_text("latin-1").splitlines())
    by_movie = {int(movie): tuple(names.split("|")) for movie, _, names in rows}
    kinds = [by_movie[movie] for movie in numbers]
    genres = np.array(
        [[name in kind for name in sorted(set().union(*by_movie.values()))] for kind in kinds], np.float32
    )
    clusters = category_clusters(kinds, rng)
    touched = np.bincount(np.unique(np.column_stack([pairs[:, 0], clusters[pairs[:, 1]]]), axis=0)[:, 0])
    breadth = [
        user_breadth(*counts, clusters.max() + 1) for counts in zip(np.bincount(pairs[:, 0]), touched, strict=True)
    ]
    popularity = np.bincount(pairs[:, 1], minlength=len(numbers))
    units = genres / np.linalg.norm(genres, axis=1, keepdims=True)
    return Data(pairs, validation, test, units, np.array(breadth, np.float32), rarity(popularity))


class ById(nn.Module):
    def __init__(self, data: Data, diverse: bool) -> None:
        super().__init__()
        self.breadth, self.rarity = torch.from_numpy(data.breadth), torch.from_numpy(data.rarity)
        self.users, self.items = (
            nn.Embedding(len(self.breadth), 2 * FACTORS),
            nn.Embedding(len(self.rarity), 2 * FACTORS),
        )
        self.network = Ndmf(FACTORS, (FACTORS, FACTORS), LAYERS, diverse)
        for table in (self.users, self.items):
            nn.init.normal_(table.weight, std=0.01)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """[users], [users, items] -> [users, items]"""
        owners = torch.arange(len(users)).repeat_interleave(items.shape[1])
        asking = Side(*self.users(users).chunk(2, -1), self.breadth[users])
        offered = Side(*self.items(items.flatten()).chunk(2, -1), self.rarity[items.flatten()])
        return self.network(asking, offered, owners).view(items.shape)


@torch.no_grad()
def measure(model: ById, data: Data, items: np.ndarray, novelty: float = 0.0) -> dict[str, float]:
    scores = model(torch.arange(len(items)), torch.from_numpy(items)).numpy()
    scores = scores + long_tail_lift(novelty, data.breadth[:, None], data.rarity[items])
    rank = (scores[:, 1:] >= scores[:, :1]).sum(1)
    listed = data.genres[np.take_along_axis(items, np.argsort(-scores)[:, :10], 1)]
    return {
        "hr@10": float((rank < 10).mean()),
        "ndcg@10": float(((rank < 10) / np.log2(rank + 2)).mean()),
        "diversity@10": float(1 - ((listed @ listed.mT).sum((1, 2)) - 10).mean() / 90),
    }


def fit(data: Data, diverse: bool) -> ById:
    torch.manual_seed(0)
    model, pairs = ById(data, diverse), torch.from_numpy(data.pairs)
    optimiser, average = (
        torch.optim.AdamW(model.parameters(), 0.004, weight_decay=0.03, fused=True),
        Averaged(model, 0.6),
    )
    rated = torch.zeros(len(data.breadth), len(data.rarity), dtype=torch.bool)
    rated[pairs[:, 0], pairs[:, 1]] = True
    labels = torch.tensor([1.0] + [0.0] * NEGATIVES)
    for _ in range(MOST_EPOCHS):
        for batch in pairs[torch.randperm(len(pairs))].split(BATCH):
            users = batch[:, 0]
            items = torch.cat([batch[:, 1:], torch.randint(len(data.rarity), (len(batch), NEGATIVES))], 1)
            counted = (~rated[users[:, None], items] | labels.bool()).float()
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(
                model(users, items), labels.expand_as(items), counted
            ).backward()
            optimiser.step()
        average.update()
        if average.note(measure(average.network, data, data.validation)["hr@10"], least_gain=0.001) >= 2:
            break
    average.restore_best()
    return average.network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = read(parser.parse_args().data, np.random.default_rng(0))
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("medium" if HAS_BFLOAT16 else "highest")
    plain = measure(fit(data, diverse=False), data, data.test)
    print(json.dumps({"factors": False} | {name: round(value, 4) for name, value in plain.items()}), flush=True)
    model = fit(data, diverse=True)
    for novelty in NOVELTIES:
        figures = measure(model, data, data.test, novelty)
        figures |= {f"{name} change": figures[name] - plain[name] for name in plain}
        print(json.dumps({"factors": True, "novelty": novelty} | {name: round(v, 4) for name, v in figures.items()}))


if __name__ == "__main__":
    main()
