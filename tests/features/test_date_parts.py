import datetime as dt
import random

import msgspec
import numpy as np
import pytest

from splitscore.data.column import Column
from splitscore.data.schema import ColumnSchema, DatePart
from splitscore.features.date_parts import derive_date_part, derive_date_parts

EPOCH = dt.datetime(1970, 1, 1)


def make_date_column(times):
    """Return a date column with one row for each of `times`, and a last row that is missing."""
    timestamps = [(time - EPOCH) / dt.timedelta(microseconds=1) for time in times]
    values, codes = np.unique(timestamps, return_inverse=True)
    return Column("placed", "date", np.append(codes, len(values)).astype(np.uint16), 1, values)


def decode_labels(column):
    return [[*column.categories, None][code] for code in column.codes]


@pytest.mark.parametrize(("part", "pattern"), [("weekday", "%a"), ("month", "%b"), ("hour", "%H")])
def test_part_matches_strftime(part, pattern):
    rng = random.Random(0)
    times = [EPOCH + dt.timedelta(seconds=rng.randrange(-(10**10), 10**10)) for _ in range(500)]
    column = derive_date_part(make_date_column(times), part)
    assert decode_labels(column) == [*(time.strftime(pattern) for time in times), None]
    assert (column.name, column.missing_count) == (f"{part}(placed)", 1)


def test_label_outside_the_schema_is_missing():
    source = make_date_column([dt.datetime(2024, 6, day) for day in (2, 3, 4)])
    column = derive_date_part(source, "weekday", ["Mon", "Tue"])
    assert (decode_labels(column), column.missing_count) == ([None, "Mon", "Tue", None], 2)


@pytest.mark.parametrize(
    ("step_hours", "count", "expected"),
    [
        (1, 20, []),
        (1, 100, ["hour"]),
        (24, 100, ["weekday"]),
        (168, 100, ["month"]),
        (25, 500, ["weekday", "month", "hour"]),
    ],
)
def test_only_recurring_parts_are_derived(step_hours, count, expected):
    source = make_date_column([EPOCH + dt.timedelta(hours=step_hours * i) for i in range(count)])
    assert [column.transform.part for column in derive_date_parts(source)] == expected


def test_transform_round_trips_through_json():
    schema = derive_date_part(make_date_column([EPOCH]), "month").to_schema()
    decoded = msgspec.json.decode(msgspec.json.encode(schema), type=ColumnSchema)
    assert decoded.transform == DatePart("placed", "month")
