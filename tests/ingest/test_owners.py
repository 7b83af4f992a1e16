import pytest


def owners(result):
    return [event[0] for event in result.events]


def test_placeholders_join_nobody(read):
    nobodies = ["NULL", "(not set)", "undefined", "None", "n/a", ""]
    text = "user_id,anonymous_id,session_id,item_id\n" + "".join(f"{id},v{n},s,a\n" for n, id in enumerate(nobodies))
    assert owners(read(events=text + "null,null,s7,a\nann,v0,s,a\n")) == [
        *(f"v{n}" for n in range(6)),
        "session:s7",
        "ann",
    ]


@pytest.mark.parametrize("id", ["0", "NA"])
def test_a_doubtful_id_is_one_person_until_it_behaves_like_many(read, id):
    text = f"customer_id,order_id,sku\n5,o1,a\n5,o2,a\n6,o3,a\n{id},o4,a\n{id},o5,a\n{id},o6,a\n"
    assert owners(read(events=text))[3:] == [id] * 3
    crowd = text + f"{id},o7,a\n{id},o8,a\n"
    assert owners(read(events=crowd))[3:] == [f"order:o{n}" for n in range(4, 9)]


def test_guests_are_told_apart_by_their_billing_address(read):
    text = "Order Number,Customer User ID,Email (Billing),SKU\n1,0,Ann@example.com,a\n2,0,bo@example.com,a\n"
    result = read(events=text + "3,0,ANN@example.com,b\n4,9,cy@example.com,a\n")
    assert owners(result) == ["ann@example.com", "bo@example.com", "ann@example.com", "9"]


def test_order_0_is_no_order_where_strangers_share_it(read):
    result = read(events="user_id,order_id,item_id\nann,0,a\nbo,0,a\n,0,b\nbo,1,a\nbo,,c\n")
    assert [(event[0], event[3]) for event in result.events] == [
        ("ann", None),
        ("bo", None),
        (None, None),
        ("bo", "purchase"),
        ("bo", None),
    ]


def test_the_summary_says_when_no_user_column_was_found(read):
    text = "order_id,sku,Kunde\n1,a,ann\n"
    assert "no user column was found" in read(events=text).summary
    assert "no user column" not in read("--user-column", "Kunde", events=text).summary


def test_names_and_free_text_are_no_user_attributes(read):
    header = (
        "user_id,billingFirstName,shipping_name,Customer Notes,ip_address,feedback,login_hint,country_name,city,plan\n"
    )
    rows = "".join(
        f"{n},Ann,Ann Lee,Ring,10.0.0.1,Likes no. {n},a{n}@example.com,Peru,San {n % 3},pro\n" for n in range(12)
    )
    assert read(users=header + rows).users["1"] == {"country_name": "Peru", "city": "San 1", "plan": "pro"}
