from tests.service.calls import ok, refusal


def test_fields_are_listed_with_their_kinds_and_narrowed_values(api):
    kinds = {field["name"]: field["kind"] for field in ok(api.get("/items/fields"))["fields"]}
    assert (kinds["price"], kinds["brand"]) == ("number", "text")
    (brand,) = ok(api.get("/items/fields?field=brand&q=ALD"))["fields"]
    assert [entry["value"] for entry in brand["values"]] == ["Alderby"]


def test_embeddings_of_two_lengths_are_refused_and_nothing_is_stored(api):
    items = [{"item_id": "two", "embedding": [1, 2]}, {"item_id": "three", "embedding": [1, 2, 3]}]
    assert refusal(api.put("/items", json={"items": items})) == (422, "items[1].embedding")
    assert api.get("/items?item_id=two").status_code == 404
