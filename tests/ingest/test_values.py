from pathlib import Path

import pytest

from polyrec.core.errors import PolyrecError


def column(read, name, cells, *flags):
    text = f"item_id,{name}\n" + "".join(f'i{number},"{cell}"\n' for number, cell in enumerate(cells))
    return [next(iter(item.values()), None) for item in read(*flags, items=text).items.values()]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("price", ["12,50", "1.234,5", "1.234", "1 234,00 €", "EUR 3"], [12.5, 1234.5, 1234, 1234, 3]),
        ("price", ["$1,234.50", "1,234", "(3.5)", "₹1,23,456", "n/a", "ask"], [1234.5, 1234, -3.5, 123456, None, None]),
        ("price", ["$$", "$"], ["$$", "$"]),
        ("weight", ["0,5", "2", "NaN"], [0.5, 2, None]),
        ("size", ["42", "XL"], ["42", "XL"]),
        ("shelf", ["007", "12"], ["007", "12"]),
        ("brand", ["12", "13"], ["12", "13"]),
        ("category", ["12", " a | b |", "Cafe\u0301"], ["12", "a|b", "Café"]),
        ("organic", ["TRUE", "false"], [True, False]),
        ("available", ["Yes", "1", "in stock", "", "N", "0", "-1", "out_of_stock"], [True] * 4 + [False] * 4),
    ],
)
def test_columns(read, name, cells, values):
    assert column(read, name, cells) == values


def test_an_ambiguous_number_names_the_option(read):
    with pytest.raises(PolyrecError, match=r"line 3: '1,234'.*--decimal"):
        column(read, "price", ["5", "1,234"])
    with pytest.raises(PolyrecError, match="--decimal"):
        read(items="item_id;price\na;1.234\n")
    assert column(read, "price", ["1,234"], "--decimal", "comma") == [1.234]
    assert column(read, "price", ["1,234"], "--decimal", "point") == [1234]


def test_status_and_stock(read):
    rows = "a,active,3,\nb,Draft,3,\nc,archived,,\nd,active,0,no\ne,active,-2,yes\nf,,,\n"
    items = read(items="item_id,status,stock,backorder\n" + rows).items
    assert [key for key, item in items.items() if item["available"]] == ["a", "e", "f"]


def test_ids_written_by_a_data_frame(read):
    assert [event[:2] for event in read(events="user_id,item_id\n7.0,1.0\n,1.5\n").events] == [
        ("7", "1.0"),
        (None, "1.5"),
    ]


@pytest.mark.parametrize(
    ("ratings", "flags", "types"),
    [
        ("5 4 3 2 0.5 0", [], "like like view dislike dislike view"),
        ("10 7 4", [], "like view dislike"),
        ("1 0", [], "like dislike"),
        ("5 4", ["--rating-scale", "10"], "view dislike"),
        ("5 1", ["--event-type", "Click"], "click click"),
    ],
)
def test_ratings(read, ratings, flags, types):
    text = "user,item,rating\n" + "".join(f"u,a,{rating}\n" for rating in ratings.split())
    assert [event[3] for event in read(*flags, events=text).events] == types.split()


def test_orders_are_purchases_and_returns_are_left_out(read):
    result = read(events="InvoiceNo,StockCode,Quantity,CustomerID\n1,a,6,u\n1,b,1,\nC2,a,-6,u\n3,c,1,\n")
    assert result.events == [
        ("u", "a", None, "purchase"),
        ("u", "b", None, "purchase"),
        ("order:3", "c", None, "purchase"),
    ]
    assert "which are not events: 1" in result.summary
    assert not result.skipped_rows


def test_the_last_row_of_an_item_counts(read):
    assert read(items="item_id,title\na,Old\na,New\n").items == {"a": {"title": "New"}}


def test_a_later_file_changes_only_the_fields_that_it_has(read):
    Path("stock.csv").write_text("item_id,stock,colour\na,0,\nc,4,red\n")
    Path("all.csv").write_text("item_id,title,colour\na,Mug,blue\nb,Cap,\n")
    assert read("--items", "all.csv", "stock.csv").items == {
        "b": {"title": "Cap"},
        "a": {"title": "Mug", "stock": 0, "available": False},
        "c": {"stock": 4, "colour": "red", "available": True},
    }


def test_descriptions_and_embeddings(read):
    rows = 'a,2024,"[0.1, 2e-3]"\nb,,"{1,2}"\nc,,[ 1. -2.]\nd,Tall,\ne,,"[1,2,3]"\nf,,"[1,nan]"\n'
    result = read("--max-skipped", "50", items="id,Product Description,embedding\n" + rows)
    assert result.items == {
        "a": {"description": "2024", "embedding": [0.1, 0.002]},
        "b": {"embedding": [1, 2]},
        "c": {"embedding": [1, -2]},
        "d": {"description": "Tall"},
    }
    assert "skipped 2: embedding is not a list of 2 numbers" in result.summary
