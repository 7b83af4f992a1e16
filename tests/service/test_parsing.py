from urllib.parse import parse_qsl, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyrec.core.schema.batch import BatchBody, ListBody
from polyrec.core.schema.lists import ListOptions
from polyrec.core.schema.writes import EventsBody, ItemsBody, MergeBody
from polyrec.service.http.errors import RequestError
from polyrec.service.http.parsing import MAX_DEPTH, MAX_VALUES, parse_json, parse_query, validate


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(["user_id", "n"]), st.text()), max_size=4))
def test_queries_are_read_as_urllib_reads_them(pairs):
    query = urlencode(pairs)
    assert parse_query(query.encode(), {"user_id", "n"}) == dict(parse_qsl(query))


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b'{"novelty": NaN}', 400),
        (b'{"a": "\\ud800"}', 400),
        (b'{"a": "\xff"}', 400),
        (b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), 400),
        (b"[" * 100_000, 400),
        (b"[" + b"0," * MAX_VALUES + b"0]", 413),
    ],
    ids=["cut", "nan", "surrogate", "bytes", "deep", "very deep", "wide"],
)
def test_bodies_that_are_refused_unvalidated(body, status):
    with pytest.raises(RequestError) as refusal:
        parse_json(body)
    assert refusal.value.status == status


def test_the_deepest_valid_body_is_within_the_limit():
    body = parse_json(b'{"requests": [{"boost": [{"by": 1, "filter": {"brand": {"not": ["x"]}}}]}]}')
    assert validate(BatchBody, body).requests[0].boost[0].filter["brand"].none_of == ["x"]


@pytest.mark.parametrize(
    ("model", "body", "field", "words"),
    [
        (ListOptions, [], None, "JSON object"),
        (ListOptions, {"exlude": []}, "exlude", "spelling"),
        (ListOptions, {"user_id": "u1"}, "user_id", "?user_id="),
        (ListOptions, {"novelty": 2}, "novelty", "less than or equal to 1"),
        (ListOptions, {"history": ["a", {"type": "view"}]}, "history[1].item_id", "missing"),
        (ListOptions, {"history": [{"item_id": "a", "timestamp": "soon"}]}, "history[0].timestamp", "ISO 8601"),
        (ListOptions, {"history": ["a"] * 10_001}, "history", "at most 10000"),
        (ListOptions, {"filter": {"price": {"max": 3}}}, "filter.price.max", "not a known field"),
        (ListOptions, {"filter": {"price": {"gte": "cheap"}}}, "filter.price.gte", "now-48h"),
        (ListOptions, {"attributes": {"age": {"years": 3}}}, "attributes.age", "should be"),
        (ListOptions, {"cursor": "?"}, "cursor", ""),
        (ListBody, {"history": ["a"] * 7000, "filter": {"brand": {"not": ["a"] * 7000}}}, None, "12,000 ids"),
        (ListBody, {"boost": [{"filter": dict.fromkeys("abc", 1), "by": 1}] * 14}, None, "40 conditions"),
        (BatchBody, {"requests": [{}, {"lambda": -1}]}, "requests[1].lambda", "greater than or equal to 0"),
        (EventsBody, {"events": [{"item_id": "a", "timestamp": 2**32 - 1}]}, "events[0].timestamp", "a day ahead"),
        (ItemsBody, {"items": [{"item_id": "a", "available": "maybe"}]}, "items[0].available", "boolean"),
        (ItemsBody, {"items": [{"item_id": "a", "size": {"eu": 40}}]}, "items[0].size", "should be"),
        (MergeBody, {"into": "u1"}, "from", "missing"),
    ],
)
def test_errors_name_the_field_and_the_remedy(model, body, field, words):
    with pytest.raises(RequestError) as refusal:
        validate(model, body)
    assert (refusal.value.status, refusal.value.field) == (422, field)
    assert words in str(refusal.value)
    assert (field or "body") in str(refusal.value)
