"""An ordered value stays ordered: times, durations, magnitudes, bounds, counts and dates."""

from datetime import date, datetime, time, timedelta
from random import Random

import pytest

import splitscore
from splitscore.formatting import format_value
from tests.column_values import decode_column, make_csv_with_target
from tests.schema.notes import format_notes

COUNTS = [str(number) for number in range(11, 21)]


def format_day(pattern, start=date(1951, 1, 20), step=1):
    return lambda number: f"{start + timedelta(number * step):{pattern}}"


def format_month(pattern):
    return lambda number: f"{date(1900 + number // 12, number % 12 + 1, 1):{pattern}}"


FORMATTERS = {  # each is strictly increasing from 0 to 1,439
    "time": lambda n: f"{time(*divmod(n, 60)):%H:%M}",
    "time with optional seconds": lambda n: f"{time(*divmod(n, 60)):%H:%M}" + ":15" * (n % 2),
    "12-hour time": lambda n: f"{time(*divmod(n, 60)):%I:%M %p}".lstrip("0"),
    "minutes": lambda n: f"{n * 7 // 60}:{n * 7 % 60:02}",
    "lap time": lambda n: f"{n // 600}:{n % 600 / 10:04.1f}",
    "optional hours": lambda n: str(timedelta(seconds=n * 7)).removeprefix("0:"),
    "timedelta": lambda n: str(timedelta(minutes=n * 7 - 3000)),
    "units": lambda n: f"{n // 60}h {n % 60}m".removeprefix("0h "),
    "ISO duration": lambda n: f"PT{n // 60}H{n % 60}M",
    "magnitude": lambda n: f"${n}K" if n < 1000 else f"${n / 1000:g}M",
    "lower-case magnitude": lambda n: f"{n}k" if n < 1000 else f"{n / 1000:g}m",
    "bounds": lambda n: {0: "<0.1", 1439: ">143.8"}.get(n, f"{n / 10}"),
    "top-coded": lambda n: f"{n} years" if n < 1439 else f"{n}+ years",
    "ranges": lambda n: f"{n * 10 - 4} - {n * 10 + 4}" if n % 25 == 1 else str(n * 10),
    "padded count": lambda n: f"{n:02}",
    "birth date": format_day("%m/%d/%y", step=10),
    "date across 2000": format_day("%d-%b-%y", date(1960, 1, 20), step=15),
    "due date": format_day("%d.%m.%y", date(2030, 1, 20), step=12),
    "date without space": format_day("%B %d,%Y"),
    "compact timestamp": format_day("%Y%m%dT08:30"),
    "week": format_day("%G-W%V", step=7),
    "quarter": lambda n: f"Q{n % 4 + 1} {1700 + n // 4}",
    "year and month name": format_month("%Y, %B"),
    "month number": format_month("%YM%m"),
}


@pytest.fixture
def read_column(read_input):
    def read_column(fields, name="x", **options):
        text = make_csv_with_target(fields).replace("x", name, 1)
        dataset = read_input(text, target="y", **options)
        return decode_column(dataset.columns[0]), format_notes(dataset)

    return read_column


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", FORMATTERS)
def test_codes_are_the_ranks_of_the_source_values(read_input, name, seed):
    numbers = [1, 1439, 0, 1438, *Random(seed).choices(range(1440), k=200)]
    text = make_csv_with_target([*map(FORMATTERS[name], numbers)])
    column, ordered = read_input(text, target="y").columns[0], sorted({*numbers})
    assert column.is_continuous
    assert column.codes.tolist() == [*map(ordered.index, numbers)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["08:30", "8:30:15", "24:00"], [30600, 30615, 86400]),
        (["12:05 am", "12:05 PM", "3 p.m."], [300, 43500, 54000]),
        (["18:30", "22:10", "1:02:03"], [1110, 1330, 3723]),
        (["75:30", "0:07.25", "0"], [4530, 7.25, 0]),
        (["-0:30:00", "-1 days +23:00:00", "1 day, 2:00:00"], [-1800, -3600, 93600]),
        (["1.5 h", "30 min", "45s"], [5400, 1800, 45]),
        (["$950", "$1.1M", "-$2.5bn", "$3 million"], [950, 1_100_000, -2.5e9, 3e6]),
        (["0", "1", "2", "3+"], [0, 1, 2, 3]),
        (["<0.5", "0.5", "7", "10", ">10", "≥20"], [0.4999, 0.5, 7, 10, 10.001, 20]),
        (["900 - 1200", "800", "1,500"], [1050, 800, 1500]),
        ([f"{number} m" for number in COUNTS], [*range(11, 21)]),
        ([f"{number} K" for number in COUNTS], [*range(11, 21)]),
        ([*COUNTS, "12B"], [*range(11, 21), None]),
        (["2021-W01", "2020-W53", "2023Q4"], ["2021-01-04", "2020-12-28", "2023-10-01"]),
        (
            ["31 de enero de 2023", "2023年2月", "2023 May"],
            ["2023-01-31", "2023-02-01", "2023-05-01"],
        ),
        (["1/31/51", "1/31/90"], ["1951-01-31", "1990-01-31"]),
        (["1/31/24", "1/31/35"], ["2024-01-31", "2035-01-31"]),
        (["1/31/65", "1/31/05"], ["1965-01-31", "2005-01-31"]),
        (["1/31/12", "1/31/1910"], ["1912-01-31", "1910-01-31"]),
    ],
)
def test_values_parse_exactly(read_column, fields, expected):
    assert read_column(fields)[0] == expected


@pytest.mark.parametrize(
    ("prefix", "invalid"), [("2023-01-31 ", "24:59"), ("", "8:60"), ("", "13:00 pm")]
)
def test_nonexistent_time_is_invalid_value(read_column, prefix, invalid):
    values, notes = read_column(
        [prefix + field for field in (*(f"{h}:00" for h in COUNTS), invalid)]
    )
    assert values.index(None) == 10
    assert invalid in notes


@pytest.mark.parametrize(
    ("name", "fields", "expected", "option"),
    [
        ("x", ["3.9", "3.10"], 3.9, "--categorical"),
        ("x", ["1", "1,2", "2,3"], 1, "--categorical"),
        ("x", ["00170", "90210"], "00170", "--numeric"),
        ("amount", ["00170", "90210"], 170, "--categorical"),
        ("x", [f"{month:02}" for month in range(1, 13)], 1, "--categorical"),
        ("state", [f"{code:02}" for code in range(1, 13)], "01", "--numeric"),
    ],
)
def test_second_reading_is_reported(read_column, name, fields, expected, option):
    values, notes = read_column(fields, name)
    assert values[0] == expected
    assert repr(name) in notes
    assert option in notes


def test_consistent_decimals_have_no_note(read_column):
    assert not read_column(["3.10", "3.90", "3.25"])[1]
    assert not read_column(["3.1", "3.9", "3.25"])[1]


def test_century_of_full_years_is_saved(read_input):
    fields = [datetime(year, 1, 31).isoformat() for year in (1931, 1990, 1995)]
    options = read_input(make_csv_with_target(fields)).columns[0].to_schema().parse_options
    assert options.century_start == 1931


@pytest.mark.parametrize(
    ("seconds", "value_type", "expected"),
    [
        (30600.0, "time", "08:30"),
        (30615.5, "time", "08:30:15.5"),
        (-93600.0, "duration", "-26:00:00"),
        (4530.0, "minutes", "75:30"),
    ],
)
def test_clock_values_are_formatted(seconds, value_type, expected):
    assert format_value(seconds, value_type) == expected


@pytest.mark.parametrize("algo", ["auto", "cart", "c45"])
def test_tree_shows_times(write_input, algo):
    rows = [f"{n // 60}:{n % 60:02},{'late' if n > 510 else 'early'}" for n in range(400, 600)]
    path = write_input("\n".join(["at,y", *rows]))
    assert "at <= 08:30" in str(splitscore.tree(path, "y", algo=algo, quiet=True))
