import numpy as np
import pytest

from polyrec.pipeline.content import words as words_module
from polyrec.pipeline.content.likeness import LAST, MEAN, NEAREST
from polyrec.pipeline.content.postings import WEIGHT_BITS, WEIGHT_UNIT
from polyrec.pipeline.content.terms import terms_of

TITLES = ["Espresso beans", "Espresso cup", "Yoga mat", "Yoga block", "Road shoes", "Trail shoes"]
SHOP = [{"title": title} for title in TITLES]


def keys(**record):
    return set(terms_of([record], [[]]).keys.tolist())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Crème BRÛLÉE", "creme brulee"),
        ("Men's tents", "mens, tent"),
        ("<b>Salt</b> &amp; pepper", "salt pepper"),
        ("\uff34\uff25\uff21 ﬁlter", "tea filter"),
        ("Straße", "STRASSE"),
        ("зелёный", "ЗЕЛЁНОГО"),
    ],
)
def test_spellings_of_a_title_have_the_same_terms(one, other):
    assert keys(title=one) == keys(title=other) != set()


@pytest.mark.parametrize(
    ("title", "alike", "unlike"),
    [
        ("有机绿茶礼盒", "西湖绿茶", "男士跑步鞋"),
        ("ワイヤレスイヤホン黒", "有線イヤホン", "コーヒー豆"),
        ("무선이어폰", "이어폰케이스", "운동화"),
        ("รองเท้าวิ่งผู้ชาย", "รองเท้าแตะ", "กาแฟคั่ว"),
        ("हरी चाय", "मसाला चाय", "चावल"),
        ("iPhone手机壳", "iPhone case", "Pixel case"),
        ("RX1000234", "rx1000234 lens", "RX1000299"),
    ],
)
def test_titles_in_any_script_share_terms_only_with_their_like(title, alike, unlike):
    assert keys(title=title) & keys(title=alike)
    assert not keys(title=title) & keys(title=unlike)


def test_the_longest_texts_and_odd_values_are_read():
    text = "".join(map(chr, range(0x4E00, 0x9000)))
    assert len(keys(title=text, description=text[::-1], tags=list(map(str, text[:1000])))) > 10_000
    assert not keys(title="\0 🙂 ...", description=None, embedding=[1, 2])
    assert keys(title=1984, description=["red", 7]) == keys(title="1984", description="red 7")


def test_candidates_follow_the_history_and_its_newest_product_most(bundle):
    shop = bundle(SHOP)
    assert shop.most_alike([0]) == [1]
    assert shop.most_alike([0, 2, 4]) == [5, 3, 1]
    assert shop.most_alike([0, 2, 4], allowed=np.array([0b1010], np.uint8)) == [3, 1]
    assert shop.most_alike([]) == []


def test_likeness_is_the_inner_product_of_the_stored_weights(bundle):
    rng = np.random.default_rng(0)
    shop = bundle([{"title": " ".join(f"w{word}" for word in rng.zipf(1.3, 25))} for _ in range(400)])
    entries, dense = shop.words.terms[:400], np.zeros((400, shop.words.dictionary.count))
    np.add.at(dense, (np.arange(400)[:, None], entries >> WEIGHT_BITS), (entries & 255) / WEIGHT_UNIT)
    alike, fading = dense @ dense[19:3:-1].T, np.arange(1, 17) ** -0.7
    expected = np.stack([alike[:, 0], alike @ fading / fading.sum(), alike.max(1)], 1)
    assert shop.likeness(range(20), range(400)) == pytest.approx(expected, abs=1e-4)
    assert shop.most_alike(range(20), 600)[:10] == (np.argsort(-expected[20:, MEAN])[:10] + 20).tolist()


def test_a_long_description_counts_without_drowning_the_title(bundle):
    filler = [" ".join(f"w{number}" for number in range(start, start + 300)) for start in (0, 150)]
    records = [*SHOP, {"title": "Yoga strap", "description": filler[0]}, {"title": "Lamp", "description": filler[1]}]
    shop = bundle([*records, {"description": "<p>A grinder.</p>"}, {"title": "Mill", "description": "Burr grinders"}])
    assert shop.most_alike([8]) == [9]
    assert 6 in shop.most_alike([2])


def test_a_new_or_edited_item_is_understood_at_once(bundle, tmp_path):
    shop = bundle(SHOP, tastes=[0, 0, 1, 1, 2, 2])
    files = {path: path.read_bytes() for path in (tmp_path / "words").iterdir()}
    shop.put({6: {"description": "For yoga"}, 7: {"title": "Kayak paddle"}})
    shop.put({8: {"title": "Kayak seat"}, 1: {"title": "Shoes rack"}})
    assert (shop.most_alike([2]), shop.most_alike([7]), shop.vectors[6].argmax()) == ([3, 6], [8], 1)
    assert 1 in shop.most_alike([4])
    assert shop.likeness([0], [1])[0, LAST] == 0
    assert files == {path: path.read_bytes() for path in files}


def test_edits_add_no_copies_and_only_so_many_terms(bundle, monkeypatch):
    monkeypatch.setattr(words_module, "MOST_NEW_TERMS", 20)
    shop = bundle(SHOP)
    known = shop.words.dictionary.count
    for edit in range(200):
        shop.put({6: {"title": f"{['Yoga', 'Espresso'][edit % 2]} thing{edit}"}})
    posted = shop.words.recent[..., 0] >> WEIGHT_BITS
    assert np.bincount(posted[shop.words.recent[..., 0] > 0]).max() == 1
    assert shop.words.dictionary.count < known + 25
    assert 6 in shop.most_alike([0])


def test_embeddings_alone_give_candidates_likeness_and_vectors(bundle):
    rng = np.random.default_rng(0)
    centres, kinds = rng.normal(size=(6, 100)), np.arange(120) % 6

    def record(kind):
        return {"embedding": (5 + centres[kind] + rng.normal(0, 0.5, 100)).tolist()}

    shop = bundle([*map(record, kinds), {"embedding": [1, 2]}, {"embedding": "none"}, {"embedding": [0] * 100}])
    assert shop.catalogue.embedding_length() == 100
    shop.put({123: record(2)})
    assert set(kinds[shop.most_alike([123], 10)]) == {2}
    assert 123 in shop.most_alike([2], 25)
    assert shop.likeness([123], range(6))[:, NEAREST].argmax() == (shop.vectors[:6] @ shop.vectors[123]).argmax() == 2
    assert not shop.likeness([120, 121, 122], range(120)).any()


def test_without_text_there_are_no_words_and_attributes_still_give_vectors(bundle, tmp_path):
    shop = bundle([{"brand": f"b{row % 3}"} for row in range(9)] + [{}])
    shop.put({10: {"brand": "b1", "title": "Mug"}})
    assert not shop.words and not (tmp_path / "words").exists()
    assert np.linalg.norm(shop.vectors[:10], axis=1) == pytest.approx(1, abs=1e-4)
    assert set(np.argsort(-shop.vectors[:9] @ shop.vectors[10])[:3]) == {1, 4, 7}


@pytest.mark.parametrize("records", [[{"title": "Mug"}], [{"title": "!"}, {"title": "?"}], [{"embedding": [1.0]}] * 3])
def test_the_smallest_catalogues_have_vectors(bundle, records):
    shop = bundle(records)
    shop.put({len(records): {"title": "Mug"}})
    assert np.isfinite(shop.vectors).all() and shop.vectors[: len(records) + 1].any(1).all()
