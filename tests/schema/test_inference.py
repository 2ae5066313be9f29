"""Column types, parse options and categories, as inferred from CSV text."""

import csv

import pytest

from splitscore.diagnostics import format_flag
from splitscore.errors import DataError
from tests.column_values import decode_column, decode_dataset, make_csv_with_target
from tests.schema.notes import format_notes

TEN_NUMBERS = [str(number) for number in range(11, 21)]


@pytest.fixture
def read_column(read_input):
    def read_column(fields, delimiter=",", **options):
        dataset = read_input(make_csv_with_target(fields, delimiter), target="y", **options)
        return decode_column(dataset.columns[0]), format_notes(dataset)

    return read_column


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["1", "-2.50", "+.5", "3.", " 4 ", "-0"], [1, -2.5, 0.5, 3, 4, 0]),
        (["1e-9", "1.5E+03", "2,5e1"], [1e-9, 1500, 25]),
        (["0.30000000000000004", "-1,234,567.1234567891"], [0.1 + 0.2, -1234567.1234567891]),
        (["1,234", "12,345.5"], [1234, 12345.5]),
        (["1.234", "12.345,5"], [1234, 12345.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1\u202f234,5", "1'234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["$12.50", "-$3.20", "$-1", "($4.00)", "$ (5)"], [12.5, -3.2, -1, -4, -5]),
        (["12,50\xa0€", "3 €", "7- €"], [12.5, 3, -7]),
        (["56%", "−7.5 %"], [56, -7.5]),
        ([f"{number} kg" for number in TEN_NUMBERS], list(range(11, 21))),
        (["１２．５", "3"], [12.5, 3]),
        (["1", "NA", "n/a", "unknown", "?", "#DIV/0!", "", "inf"], [1] + [None] * 7),
        (["1.5", "None", "2.5", "-"], [1.5, None, 2.5, None]),
        (["10%", "0.07", "80%", "0.85", "1"], [10, 7, 80, 85, 100]),
        (["10%", "12.5", "0"], [10, 12.5, 0]),
        (["0.4%", "0.5", "1.2%"], [0.4, 0.5, 1.2]),
    ],
)
def test_numbers_parse_in_each_format(read_column, fields, expected):
    assert read_column(fields)[0] == expected


@pytest.mark.parametrize(
    "fields",
    [
        ["007", "110", "042"],
        ["1234567890123456789", "1234567890123456788"],
        ["<18", "18-64", "65+"],
        ["<=50K", ">50K"],
        ["12A", "12B", "14C"],
        ["36 months", "60 months"],
        ["1.2.10", "1.3.11"],
        ["10-20", "20-30"],
        ["$5", "€5", "£5"],
        ["None", "Student", "unknown", "-"],
        ["None", "5%", "10%", "20%"],
        ["-", "1", "2"] * 2,
        ["NA", "DE", "FR"],
        ["NA", "EMEA", "APAC"],
        ["Na", "K", "Cl"],
        ["AA", "Aa", "aa"],
        ["AaBb", "aabb"],
        ["hid", "hId", "Other", "other"],
        ["a", "A", "b"],
        [*TEN_NUMBERS, "X", "Y"] * 4,
    ],
)
def test_labels_are_kept_unchanged(read_column, fields):
    assert read_column(fields)[0] == fields


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["No", "no ", "NO", "No", "yes"], ["No"] * 4 + ["yes"]),
        ([">50K", ">50K.", "<=50K"], [">50K", ">50K", "<=50K"]),
        (["Y", "y", "N"], ["Y", "Y", "N"]),
        (["NY", "ny", "NY\xa0"], ["NY"] * 3),
        (["Ko\u0308ln", "KÖLN", "Ko\u0308ln"], ["Köln"] * 3),
        (
            ["McDonald's", "mcdonald’s", "New  York", "New York"],
            ["McDonald's"] * 2 + ["New  York"] * 2,
        ),
        (["red", "NA", "N/A", "?", "null", " "], ["red"] + [None] * 5),
        (["NY", "TX", "CA", "NA"], ["NY", "TX", "CA", None]),
        (["YES", "NO", "NA"], ["YES", "NO", None]),
    ],
)
def test_label_variants_merge_and_missing_tokens_apply(read_column, fields, expected):
    values, notes = read_column(fields)
    assert values == expected
    assert "--as-typed" in notes


def test_as_typed_disables_merging_and_missing_tokens(read_column):
    fields = ["No", "no", "no ", "NA", ""]
    assert read_column(fields, as_typed=True)[0] == ["No", "no", "no ", "NA", None]
    assert read_column([*TEN_NUMBERS, "NA"], as_typed=True)[0] == [*TEN_NUMBERS, "NA"]


def test_missing_option_replaces_default_tokens(read_column):
    assert read_column(["a", "NA", "gone"], missing=["gone,lost"])[0] == ["a", "NA", None]
    assert read_column(["1", "-999", "-999.0", "x"], missing=["-999", "x"])[0] == [
        1,
        None,
        None,
        None,
    ]


def test_invalid_values_become_missing_with_note(read_column):
    values, notes = read_column([*TEN_NUMBERS, "refused", "12 approx"])
    assert values == [*range(11, 21), None, None]
    assert "'12 approx', 'refused'" in notes


def test_many_invalid_values_make_column_categorical(read_column):
    fields = [*TEN_NUMBERS, "a", "b", "c", "d"]
    values, notes = read_column(fields)
    assert values == fields
    assert "--numeric" in notes
    assert read_column(fields, numeric=["x"])[0] == [*range(11, 21), *[None] * 4]


def test_declared_type_overrides_inference(read_column):
    assert read_column(["1.10", "1.1"], categorical=["x"])[0] == ["1.10", "1.1"]
    assert read_column(["007", "8"], numeric=["x"])[0] == [7, 8]
    with pytest.raises(DataError, match="must be numeric"):
        read_column(["a", "b"], numeric=["x"])


@pytest.mark.parametrize(
    ("fields", "delimiter", "expected", "has_note"),
    [
        (["1.234", "987"], ",", [1.234, 987], False),
        (["1,234", "987"], ",", [1234, 987], False),
        (["1.234", "987"], ";", [1234, 987], True),
        (["1.234", "5.678"], ";", [1.234, 5.678], True),
        (["1,234", "5,678"], ";", [1.234, 5.678], True),
        (["1,234", "987"], "\t", [1234, 987], True),
    ],
)
def test_ambiguous_decimal_mark_follows_delimiter(
    read_column, fields, delimiter, expected, has_note
):
    values, notes = read_column(fields, delimiter)
    assert (values, "--decimal" in notes) == (expected, has_note)


def test_ambiguous_decimal_mark_follows_other_columns_or_option(read_input, read_column):
    assert decode_dataset(read_input("a;b;y\n1.234;0,5;no\n5.678;2;yes\n"))["a"] == [1234, 5678]
    assert read_column(["1.234", "987"], ";", decimal=".")[0] == [1.234, 987]
    with pytest.raises(DataError, match="decimal="):
        read_column(["1.5", "2,5", "1.234"])


@pytest.mark.parametrize(
    ("field", "date"),
    [
        *[
            (field, "2023-01-31")
            for field in [
                "2023-01-31",
                "2023/1/31",
                "31.01.2023",
                "31/1/23",
                "1/31/2023",
                "31-Jan-23",
                "31JAN2023",
                "Tue Jan 31 00:00:00 UTC 2023",
                "January 31st, 2023",
                "Tue, 31 Jan 2023 00:00:00 GMT",
                "31. Januar 2023",
                "2023年1月31日",
                "1/31/2023 12:00 AM",
            ]
        ],
        ("2023-02", "2023-02-01"),
        ("Feb-23", "2023-02-01"),
        ("Fri Feb  3 07:24:25 2023", "2023-02-03T07:24:25"),
        ("Feb 1969", "1969-02-01"),
        ("1/31/69 1:05:09 pm", "1969-01-31T13:05:09"),
        ("2024-02-29T23:30:00.123456789-01:30", "2024-03-01T01:00:00.123456"),
    ],
)
def test_dates_parse_in_each_format(read_column, field, date):
    assert read_column([field, "2000-01-01", "NaT"])[0] == [date, "2000-01-01", None]


def test_nonexistent_day_is_invalid_value(read_column):
    values, notes = read_column([f"2023-02-{day}" for day in range(20, 30)])
    assert values[-2:] == ["2023-02-28", None]
    assert "2023-02-29" in notes


def test_ambiguous_date_order_needs_option_or_other_column(read_input, read_column):
    fields = ["01/02/2023", "03/04/2023"]
    with pytest.raises(DataError, match=r"ambiguous.*day_first=True"):
        read_column(fields)
    with pytest.raises(DataError, match=r"day first .* month first"):
        read_column(["31/01/2023", "01/31/2023"])
    assert read_column(fields, day_first=True)[0] == ["2023-02-01", "2023-04-03"]
    assert read_column(fields, day_first=False)[0] == ["2023-01-02", "2023-03-04"]
    assert read_column(["01/01/2022", "01/01/2023"])[0] == ["2022-01-01", "2023-01-01"]
    dataset = read_input("a,b,y\n01/02/2023,30/01/2023,no\n03/04/2023,01/01/2023,yes\n")
    assert decode_dataset(dataset)["a"] == ["2023-02-01", "2023-04-03"]


def test_high_cardinality_categories_stay_unsorted(read_input, monkeypatch):
    monkeypatch.setattr("splitscore.schema.category_inference._MAX_SORTED_CARDINALITY", 10)
    labels = [f"K{number * 7919 % 1000}é" for number in range(50)]
    column = read_input(make_csv_with_target(labels)).columns[0]
    assert not column.has_sorted_categories
    assert decode_column(column) == decode_column(column.sort_categories()) == labels


def test_decimal_comma_applies_to_other_columns_in_comma_csv(read_input):
    dataset = read_input('price,units,y\n"12,50",702,a\n"3,75",3.558,b\n')
    assert decode_dataset(dataset)["units"] == [702, 3558]
    assert "--decimal" in dataset.notes[-1].format_text(format_flag)
    assert decode_dataset(read_input('p,units,y\n"1,250.5",702,a\n3,3.558,b\n'))["units"] == [
        702,
        3.558,
    ]


def test_none_token_is_missing_if_another_column_uses_it(read_input):
    rows = "".join(f"{number},{int(number) % 2},{int(number) % 3}\n" for number in TEN_NUMBERS)
    dataset = read_input(f"many,few,y\n{rows}None,None,1\n5,1,None\n")
    assert [column.column_type for column in dataset.columns] == ["numeric", "numeric"]
    assert dataset.target.categories == ["0", "1", "2"]
    assert "'many' ('None'), 'few' ('None')" in format_notes(dataset)


def test_month_with_short_year_is_valid_header(read_input):
    assert list(decode_dataset(read_input("Jan-23,Feb-23,y\n1,2,no\n3,4,yes\n"))) == [
        "Jan-23",
        "Feb-23",
        "y",
    ]


def test_long_field_leaves_csv_field_size_limit_unchanged(read_column):
    limit = csv.field_size_limit()
    assert read_column(["a" * 200_000, "b"])[0] == ["a" * 200_000, "b"]
    assert csv.field_size_limit() == limit < 200_000
