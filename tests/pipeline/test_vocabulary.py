from polyrec.pipeline.bundle.vocabulary import MISSING, Vocabulary

PEOPLE = [
    {"age": 18 + number % 60, "plan": ["Free", "Pro"][number % 2], "email": f"{number}@x"} for number in range(300)
]
VOCABULARY = Vocabulary.fit(PEOPLE)


def test_a_field_that_singles_people_out_is_not_kept():
    assert [field.name for field in VOCABULARY.fields] == ["age", "plan"]
    assert "@" not in VOCABULARY.model_dump_json()


def test_spellings_of_a_value_give_one_token():
    assert VOCABULARY.tokens({"age": "30", "plan": " pro"}) == VOCABULARY.tokens({"age": 30.0, "plan": ["Pro"]})


def test_quantities_fall_into_ordered_buckets():
    ages = [VOCABULARY.tokens({"age": age})[0] for age in (-5, 19, 50, 77, 1e9)]
    assert ages[0] == ages[1] < ages[2] < ages[3] == ages[4] < VOCABULARY.size


def test_unknown_and_missing_values_differ():
    assert VOCABULARY.tokens({"age": "old", "plan": "Gold"}) == [field.unknown for field in VOCABULARY.fields]
    assert VOCABULARY.tokens({"age": None, "plan": "", "other": 1}) == [MISSING, MISSING]


def test_no_persons_own_number_becomes_an_edge():
    cards = [4_000_000_000_000_000 + number**2 * 7_919_000_003 for number in range(1, 402)]
    (field,) = Vocabulary.fit([{"card": card} for card in cards]).fields
    assert len(field.edges) >= 5 and not set(field.edges) & set(cards)
