"""The baseline for speed: a multi-interest recommender served in the usual way, with no ranker.

FastAPI reads a Redis list, ONNX Runtime runs ComiRec-SA's attention, Faiss searches, and Python diversifies greedily.
The weights are random, which costs the same as trained ones.
"""

from collections import Counter
from pathlib import Path

import duckdb
import faiss
import numpy as np
import onnx.parser
import onnxruntime
import redis.asyncio
import uvicorn
from fastapi import FastAPI, Query
from pydantic import BaseModel

from benchmarks.shop import CATEGORIES, SHELF

WIDTH, HIDDEN, INTERESTS, WINDOW, MOST_EXACT = 64, 256, 4, 50, 100_000
ATTENTION = f"""<ir_version: 9, opset_import: ["": 17]>
attention (float[T,{WIDTH}] history, float[{WIDTH},{HIDDEN}] inner, float[{HIDDEN},{INTERESTS}] outer)
=> (float[{INTERESTS},{WIDTH}] interests) {{
  projected = MatMul(history, inner)
  hidden = Tanh(projected)
  logits = MatMul(hidden, outer)
  by_interest = Transpose(logits)
  shares = Softmax(by_interest)
  interests = MatMul(shares, history)
}}"""


class Listed(BaseModel):
    item_id: str
    score: float
    interest: int


def build_index(vectors: np.ndarray) -> faiss.Index:
    exact = len(vectors) <= MOST_EXACT
    index = faiss.index_factory(WIDTH, "Flat" if exact else "IVF2048,Flat", faiss.METRIC_INNER_PRODUCT)
    if not exact:
        index.train(vectors[:: len(vectors) // MOST_EXACT])
        index.nprobe = 32
    index.add(vectors)
    return index


def store_histories(events: Path, redis_url: str) -> None:
    query = "SELECT user_id, list(item_id[2:] ORDER BY timestamp) FROM read_csv(?) GROUP BY user_id"
    with redis.Redis.from_url(redis_url).pipeline(transaction=False) as writes:
        for user_id, items in duckdb.execute(query, [str(events)]).fetchall():
            writes.rpush(user_id, *items[-WINDOW:])
        writes.execute()


def serve(events: Path, items: int, redis_url: str, port: int) -> None:
    rng, shelves = np.random.default_rng(0), np.arange(items) // SHELF
    vectors = rng.standard_normal((shelves[-1] + 1, WIDTH), "f")[shelves] + rng.standard_normal((items, WIDTH), "f") / 2
    weights = {"inner": rng.random((WIDTH, HIDDEN), "f") - 0.5, "outer": rng.random((HIDDEN, INTERESTS), "f") - 0.5}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    encoder = onnxruntime.InferenceSession(onnx.parser.parse_model(ATTENTION).SerializeToString(), options)
    index, categories = build_index(vectors), (shelves % CATEGORIES).tolist()
    store_histories(events, redis_url)
    store, app = redis.asyncio.Redis.from_url(redis_url), FastAPI()

    @app.get("/ready")
    async def ready() -> bool:
        return True

    @app.post("/recommend")
    async def recommend(user_id: str, n: int, diversity: float = Query(alias="lambda")) -> list[Listed]:
        history = list(map(int, await store.lrange(user_id, 0, -1)))
        scores, found = index.search(encoder.run(None, weights | {"history": vectors[history]})[0], n + len(history))
        seen, candidates = set(history), {}
        for interest, pairs in enumerate(map(zip, found.tolist(), scores.tolist())):
            for item, score in [pair for pair in pairs if pair[0] not in seen][:n]:
                candidates[item] = max(candidates.get(item, (score, interest)), (score, interest))
        listed, used = [], Counter(dict.fromkeys(range(CATEGORIES), 0))
        while len(listed) < n:
            best = max(candidates, key=lambda item: candidates[item][0] - diversity * used[categories[item]])
            used[categories[best]] += 1
            score, interest = candidates.pop(best)
            listed.append(Listed(item_id=f"i{best}", score=score, interest=interest))
        return listed

    uvicorn.run(app, port=port, log_level="warning")
