from datetime import datetime
from pathlib import Path

import pytest

from polyrec.core.errors import PolyrecError


def events(*times):
    return "user_id,item_id,timestamp\n" + "".join(f'u,a,"{time}"\n' for time in times)


def milliseconds(*moments):
    return [round(datetime.fromisoformat(f"{moment}+00:00").timestamp() * 1000) for moment in moments]


def times(result):
    return [event[2] for event in result.events]


@pytest.mark.parametrize(
    "spellings",
    [
        ["1710342240", "1710342240.0", "1710342240000", "1710342240000999", "1710342240000000000", "1.71034224E+09"],
        ["2024-03-13T15:04:00Z", "2024-03-13 16:04:00+01:00", "2024-03-13T15:04", "2024-03-13 10:04:00 -0500"],
        ["2024-03-13 20:34:00+0530", "2024-03-13 15:04:00 UTC", "2024/3/13 15:04", "2024-03-13 3:04 PM"],
        ["2024-03-13 16:04:00 Europe/Paris", "2024-03-13 15:04:00"],
        ["13/03/2024 15:04", "13.3.2024, 15:04:00", "13-03-24 15:04"],
        ["3/13/2024 3:04 PM", "03/13/24 15:04:00", "3/13/2024 11:04:00 am -04:00"],
        ["13 Mar 2024 15:04", "March 13, 2024 at 3:04pm", "Wed, 13 Mar 2024 15:04:00 GMT", "13-MAR-24 15:04"],
        ["20240313150400"],
        ["45364.627777778"],
    ],
)
def test_spellings(read, spellings):
    assert times(read(events=events(*spellings))) == milliseconds("2024-03-13T15:04") * len(spellings)


def test_one_date_decides_for_the_column_across_files(read):
    Path("1.csv").write_text(events("01/02/2024 12:30 AM"))
    Path("2.csv").write_text(events("01/13/2024"))
    assert times(read("--events", "1.csv", "2.csv")) == milliseconds("2024-01-02T00:30", "2024-01-13T00:00")


def test_both_readings_fit(read):
    text = events("01/01/2024", "01/02/2024")
    with pytest.raises(PolyrecError, match=r"line 3: '01/02/2024'.*--date-order"):
        read(events=text)
    assert times(read("--date-order", "day-first", events=text))[1:] == milliseconds("2024-02-01T00:00")


def test_neither_reading_fits(read):
    with pytest.raises(PolyrecError, match=r"line 2.* is day-first, but .*line 3.* is month-first"):
        read(events=events("13/01/2024", "01/13/2024"))


def test_the_time_zone_applies_only_where_none_is_written(read):
    text = events("2024-07-01 12:00", "13/01/2024 12:00", "2024-07-01T12:00:00Z")
    expected = milliseconds("2024-07-01T10:00", "2024-01-13T11:00", "2024-07-01T12:00")
    assert times(read("--time-zone", "Europe/Berlin", events=text)) == expected
    with pytest.raises(PolyrecError, match="--time-zone"):
        read("--time-zone", "Atlantis", events=text)


def test_date_and_time_in_two_columns(read):
    assert times(read(events="user,item,Date,Time\nu,a,13/03/2024,15:04\n")) == milliseconds("2024-03-13T15:04")


def test_item_times_become_iso(read):
    items = read(items="item_id,published_at,expires_at\na,1710342240,31.12.9999\nb,0000-00-00,\n").items
    assert items == {"a": {"published_at": "2024-03-13T15:04:00Z", "expires_at": "9999-12-31T00:00:00Z"}, "b": {}}


def test_a_zone_as_both_an_offset_and_a_name(read):
    spellings = [
        "2024-03-13 16:04:00 +0100 CET",
        "2024-03-13 15:04:00.000 +0000 UTC",
        "2024-03-13T16:04:00+01:00[Europe/Paris]",
        "Wed Mar 13 2024 11:04:00 GMT-0400 (Eastern Daylight Time)",
        "2024-03-13 20:34:00 UTC+05:30",
        "13.03.2024 16:04 UTC+1",
        "13.03.2024 16:04 Europe/Paris",
    ]
    assert times(read(events=events(*spellings))) == milliseconds("2024-03-13T15:04") * len(spellings)


@pytest.mark.parametrize("zone", ["+05:30", "UTC+05:30"])
def test_the_time_zone_may_be_an_offset(read, zone):
    assert times(read("--time-zone", zone, events=events("2024-03-13 20:34"))) == milliseconds("2024-03-13T15:04")


@pytest.mark.parametrize("time", ["13.03.2024 15:04", "1710342240000"])
def test_a_lone_column_of_times_is_used_whatever_its_name(read, time):
    text = f"user,item,store_id,birthday,Zeitpunkt,size\nu,a,1710000000,1990-01-01,{time},42\n"
    assert times(read(events=text)) == milliseconds("2024-03-13T15:04")


def test_two_unknown_columns_of_times_are_both_named(read):
    with pytest.raises(PolyrecError, match=r"'bestellt' and 'geliefert'.*--time-column"):
        read(events="user,item,bestellt,geliefert\nu,a,2024-03-13,2024-03-15\n")


def test_date_attributes(read):
    text = "id,added,launch,Release Date,sizes\na,01/02/2024,13/02/2024 10:00,45364,10/12/14\nb,,1 Mar 2024,N/A,\n"
    assert read(items=text).items == {
        "a": {
            "added": "2024-02-01",
            "launch": "2024-02-13T10:00:00Z",
            "release_date": "2024-03-13",
            "sizes": "10/12/14",
        },
        "b": {"launch": "2024-03-01T00:00:00Z"},
    }
    with pytest.raises(PolyrecError, match=r"'01/02/2024' in column added.*--date-order"):
        read(items="id,added\na,01/02/2024\n")
