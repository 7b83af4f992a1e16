import csv
import io
import re
import time
from pathlib import Path

import pytest

from polyrec.core.errors import PolyrecError

HEADER = "user_id,item_id,timestamp,note\n"
GOOD = "u,a,1700000000,\n"
BAD = {
    "no item_id": "ann@example.com,,1700000000,",
    "unreadable time": "bob,=cmd(),yesterday,",
    "time before 1970": "u,a,1969-01-01,",
    "time more than a day ahead": f"u,a,{time.time() + 3 * 86_400:.0f},",
    "item_id longer than 512 characters": f"u,{'é' * 513},1700000000,",
    "item_id rounded by a spreadsheet, as in 4.71E+12": "u,4.7102E+12,1700000000,",
    "more cells than the header has": "Cy,cy-17,a,1700000000,y",
    "fewer cells than the header has": "u,a",
    "a row of totals": "Total,8,,",
}


def test_reasons_come_with_the_lines_that_an_editor_shows(read):
    above = "Export\n" + HEADER + 'u,a,1700000000,"two\nlines"\n\nu,a,1700000000\n' + GOOD * 600
    result = read(events=above + "\n".join(BAD.values()))
    first = above.count("\n") + 1
    assert len(result.events) == 602
    saved = list(csv.DictReader(io.StringIO(result.skipped_rows)))
    assert [(int(row["line"]), row["reason"]) for row in saved] == list(enumerate(BAD, first))
    for line, reason in enumerate(BAD, first):
        assert f"skipped 1: {reason} (line {line})" in result.summary
    assert saved[1]["item_id"] == "'=cmd()"
    assert not re.search("ann|bob|cy-", result.skipped_rows)


def test_too_many_fail_the_whole_import(read):
    text = HEADER + GOOD * 18 + "u,,1,\n" * 2
    with pytest.raises(PolyrecError, match=r"(?s)2 of 20 rows.*--max-skipped.*no item_id \(line 20, line 21\)"):
        read(events=text)
    assert next(Path().glob("polyrec-skipped-*.csv")).read_text().count("no item_id") == 2
    assert len(read("--max-skipped", "10", events=text).events) == 18


def test_lines_count_from_the_start_of_each_file(read):
    Path("1.csv").write_text(HEADER + GOOD * 3)
    Path("2.jsonl").write_text('{"user_id": "u", "item_id": 7}\n\n{"user_id": \n')
    assert "not a JSON object (2.jsonl, line 3)" in read("--events", "1.csv", "2.jsonl").summary


def test_an_unknown_availability_is_not_guessed(read):
    result = read(items="item_id,available\na,yes\nb,maybe\n")
    assert list(result.items) == ["a"]
    assert "available is neither yes nor no (line 3)" in result.summary


def test_messages_quote_no_email_address(read):
    with pytest.raises(PolyrecError, match="--events-header") as refusal:
        read(events="ann@example.com,a\nbob@example.com,b\n")
    assert "example.com" not in str(refusal.value)
