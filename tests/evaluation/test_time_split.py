"""Evaluation on the latest rows, by the `time` option and after a split on a date."""

import numpy as np
import pandas as pd
import pytest

import splitscore

pytestmark = pytest.mark.filterwarnings("ignore::splitscore.errors.ReadingNote")


@pytest.fixture
def trend():
    """The target rises for 80 days and then falls back. The rows are shuffled."""
    rng = np.random.default_rng(0)
    days = rng.permutation(np.arange(100).repeat(5))
    guests = rng.integers(1, 5, len(days))
    y = np.where(days < 80, days, 30) + 5 * guests + rng.normal(size=len(days))
    booked = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame({"booked": booked, "guests": guests, "y": y})


@pytest.mark.parametrize("exclude", [[], ["booked"]])
def test_time_option_equals_test_set_of_latest_rows(trend, exclude):
    options = {"target": "y", "cp": 0.01, "exclude": exclude}
    is_latest = trend.booked >= "2023-03-22"
    expected = splitscore.tree(trend[~is_latest], test=trend[is_latest], **options).evaluation
    tree = splitscore.tree(trend, time="booked", **options)
    result = tree.evaluation
    assert (result.method, result.column, result.cutoff) == ("time", "booked", "2023-03-22")
    assert (result.rows, result.skill) == pytest.approx((100, expected.skill))
    assert result.skill_interval == pytest.approx(expected.skill_interval)
    assert tree.model.nodes == splitscore.tree(trend, folds=0, **options).model.nodes


def test_rows_without_time_are_neither_trained_on_nor_scored(trend):
    undated = trend[:50].assign(booked=pd.NaT, y=1e4)
    expected, result = (
        splitscore.tree(frame, target="y", time="booked", cp=0.01).evaluation
        for frame in (trend, pd.concat([trend, undated]))
    )
    assert (result.rows, result.rmse) == pytest.approx((100, expected.rmse))


@pytest.mark.parametrize("algo", ["auto", "cart"])
def test_date_split_adds_out_of_time_result(trend, algo):
    result = splitscore.tree(trend, target="y", algo=algo).evaluation
    expected = splitscore.tree(trend, target="y", algo=algo, time="booked").evaluation
    assert result.out_of_time == expected.out_of_time
    assert (result.out_of_time.column, result.out_of_time.skill) == ("booked", expected.skill)
    assert expected.skill < 0 < 0.8 < result.skill


def test_tree_without_date_split_has_no_out_of_time_result(trend):
    frame = trend.assign(y=trend.guests * 1.5)
    assert splitscore.tree(frame, target="y", task="regression").evaluation.out_of_time is None


def test_date_part_split_has_no_out_of_time_result(trend):
    frame = trend.assign(y=np.where(trend.booked.dt.day_of_week > 4, "yes", "no"))
    result = splitscore.tree(frame, target="y").evaluation
    assert (list(result.skill_importance), result.out_of_time) == (["weekday(booked)"], None)


def test_time_column_can_be_an_input_of_the_target_condition(trend):
    result = splitscore.tree(trend, target="y > 20 * guests", time="guests", cp=0.1).evaluation
    assert (result.cutoff, result.rows) == ("4", (trend.guests == 4).sum())


def test_time_column_is_not_the_default_target(trend):
    tree = splitscore.tree(trend[["guests", "y", "booked"]], time="booked", cp=0.1)
    assert tree.model.target.name == "y"


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"time": "absent"}, "unknown-column"),
        ({"time": "y"}, "conflicting-roles"),
        ({"time": "booked", "folds": 3}, "conflicting-options"),
        ({"time": "booked", "test": "test.csv"}, "conflicting-options"),
        ({"time": "guests", "categorical": "guests"}, "time-not-ordered"),
        ({"time": "year"}, "time-is-constant"),
    ],
)
def test_invalid_time_option_is_rejected(trend, options, code):
    with pytest.raises(splitscore.SplitscoreError) as error:
        splitscore.tree(trend.assign(year=2023), target="y", **options)
    assert error.value.diagnostic.code == code
