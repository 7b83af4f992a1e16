"""Requests that would otherwise get a 200 and the wrong list."""

import pytest

from tests.service.calls import item_ids, ok, refusal


@pytest.mark.parametrize(
    ("method", "path", "name", "remedy"),
    [
        ("POST", "/recommend?userId=u1", "userId", "mean user_id"),
        ("POST", "/recommend?user_id=u1&category=", "category", "filter"),
        ("POST", "/recommend?offset=10", "offset", "cursor in the JSON body"),
        ("POST", "/trending?limit=3", "limit", "mean n"),
        ("POST", "/recommend?lamda=1", "lamda", "mean lambda"),
        ("POST", "/recommend?placement=home", "placement", "JSON body"),
        ("POST", "/recommend?item_id=p0001", "item_id", "takes lambda, n, user_id"),
        ("POST", "/recommend/batch?n=3", "n", "takes none"),
        ("GET", "/interests?user=u1", "user", "mean user_id"),
        ("GET", "/stats?steps=1h", "steps", "mean step"),
        ("DELETE", "/items?item_id=p0001&dry_run=1", "dry_run", "takes item_id"),
    ],
)
def test_an_unknown_parameter_is_refused_and_the_likely_one_named(api, method, path, name, remedy):
    response = api.request(method, path)
    assert refusal(response) == (422, name)
    assert remedy in response.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/?utm_source=mail", "/health?from=balancer", "/interests?user%5Fid=u1&"])
def test_pages_probes_and_escaped_names_pass(api, path):
    assert api.get(path).status_code == 200


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/recommend", {"filter": {"Price": {"lt": 9}}}, "filter.Price"),
        ("/trending", {"filter": {"prise": {"lt": 9}}}, "filter.prise"),
        ("/explain?item_id=p0001", {"boost": [{"filter": {"pirce": 9}, "by": 1}]}, "boost[0].filter.pirce"),
        ("/recommend/batch", {"requests": [{}, {"filter": {"PRICE": 9}}]}, "requests[1].filter.PRICE"),
    ],
)
def test_a_mistyped_field_in_a_filter_is_refused(api, path, body, field):
    response = api.post(path, json=body)
    assert refusal(response) == (422, field)
    assert "mean price" in response.text


def test_other_unknown_fields_get_a_warning_until_an_item_has_them(api):
    body = {"filter": {"flavour": {"not": "mint"}}, "fields": ["Brand"], "item_ids": ["p0001"]}
    response = api.post("/recommend", json=body)
    assert len(item_ids(response)) == 10
    assert [word in str(ok(response)["warnings"]) for word in ("flavour", "mean brand", "item_ids")] == [True] * 3
    ok(api.put("/items", json={"items": [{"item_id": "p0009", "flavour": "mint"}]}))
    assert "warnings" not in ok(api.post("/recommend", json={"filter": body["filter"]}))
