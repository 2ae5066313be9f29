import csv
import io
import json
from itertools import combinations, pairwise
from math import log

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from sklearn.isotonic import isotonic_regression

import splitscore
from splitscore.errors import UsageError
from splitscore.options import RankOptions
from splitscore.ranking import supervised_binning
from splitscore.ranking.rank import rank_dataset
from splitscore.reporting.ranking.bin_tables import describe_bins
from splitscore.reporting.ranking.markdown import render_markdown
from splitscore.reporting.ranking.records import render_csv, render_json
from tests.tables import draw_random_table, make_dataset

COUNTS = pd.DataFrame(
    [("a", "yes", 30), ("a", "no", 70), ("b", "no", 200), (None, "yes", 20), (None, "no", 30)],
    columns=["x", "y", "n"],
)
ROWS = COUNTS.loc[COUNTS.index.repeat(COUNTS.n), ["x", "y"]].reset_index(drop=True)


def get_bins(table, **options):
    ranking = splitscore.rank(pd.DataFrame(table), "y", bins=True, quiet=True, **options)
    return pd.DataFrame(ranking.bins[0])


def sample_labels(rng, rates):
    return np.where(rng.random(len(rates)) < rates, "yes", "no")


@pytest.mark.parametrize("seed", range(20))
def test_partition_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    scores = np.where(np.triu(rng.random((8, 8)) < 0.8, 1), rng.normal(size=(8, 8)), -np.inf)
    scores[0, 7] = 0
    expected = max(
        (sum(scores[pair] for pair in pairwise([0, *inner, 7])), [*inner, 7])
        for count in range(3)
        for inner in combinations(range(1, 7), count)
    )
    assert supervised_binning.find_optimal_partition(scores, 3) == expected


@pytest.mark.parametrize("seed", range(10))
def test_isotonic_boundaries_match_scikit_learn(seed):
    sizes, means = np.random.default_rng(seed).random((2, 12))
    fitted = isotonic_regression(means, sample_weight=sizes)
    totals = (np.append(0, x.cumsum()) for x in (sizes, sizes * means))
    actual = supervised_binning._find_isotonic_boundaries(*(x - x[:, None] for x in totals))
    assert actual.tolist() == [0, *np.flatnonzero(np.diff(fitted)) + 1, 12]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(draw_random_table() | draw_random_table(regression=True))
def test_bins_partition_rows_in_every_format(table):
    ranking = rank_dataset(make_dataset(table), RankOptions(bins=True))
    columns = json.loads(render_json(ranking))["columns"]
    for column in columns:
        assert sum(b["rows"] for b in column["bins"]) == ranking.row_count
        assert sum(b["rows"] for b in column["bins"] if b["is_missing"]) == column["missing"]
    records = csv.DictReader(io.StringIO(render_csv(ranking, raw=True)))
    expected = [(c["name"], b["label"]) for c in columns for b in c["bins"]]
    assert [(record["name"], record["label"]) for record in records] == expected
    assert "y by bin" in render_markdown(describe_bins(ranking))


def test_woe_is_smoothed_only_in_bin_that_lacks_class():
    bins = get_bins(ROWS)
    assert bins.label.tolist() == ["a", "b", "(missing)"]
    assert bins.rate.tolist() == pytest.approx([0.3, 0, 0.4])
    expected = [log(0.6 / (70 / 300)), log(0.01 / (200 / 300 + 0.01)), log(0.4 / 0.1)]
    assert bins.woe.tolist() == pytest.approx(expected)
    information_value = splitscore.rank(ROWS, "y", bins=True, quiet=True).information_value[0]
    assert information_value == pytest.approx(np.dot([0.6 - 7 / 30, -2 / 3, 0.3], expected))


def test_counts_equal_repeated_rows_and_relative_weights_have_no_scale():
    pd.testing.assert_frame_equal(get_bins(COUNTS, weight="n"), get_bins(ROWS))
    scaled = get_bins(ROWS.assign(n=0.001), weight="n")
    pd.testing.assert_frame_equal(*(b[["woe", "interval_low"]] for b in (scaled, get_bins(ROWS))))


def test_positive_option_inverts_rates_and_woe():
    default, inverted = get_bins(ROWS), get_bins(ROWS, positive="no")
    assert inverted.rate.tolist() == pytest.approx(1 - default.rate)
    assert inverted.woe.tolist() == pytest.approx(-default.woe)
    with pytest.raises(UsageError, match="no class 'maybe'"):
        get_bins(ROWS, positive="maybe")
    with pytest.raises(UsageError, match="requires classes"):
        get_bins({"x": [1, 2, 2, 1], "y": [0.5, 1.5, 2.25, 3]}, positive="1", task="regression")


def test_edges_match_steps_of_u_shape_despite_target_outlier():
    x = np.arange(1000).repeat(2) % 1000 / 4
    y = np.where((x < 34) | (x >= 201), 10.5, 0.5) + np.tile([0, 0.01], 1000)
    y[3] = 1e7
    bins = get_bins({"x": x, "y": y}, task="regression", keep_ids=True)
    assert bins.label.tolist() == ["0 to 33.75", "34 to 200.75", "201 to 249.75"]
    assert bins["mean"][1] == pytest.approx(0.505) and "woe" not in bins


def test_extreme_category_gets_own_bin_and_rare_categories_are_pooled():
    rng = np.random.default_rng(0)
    x = np.array([f"c{i:02}" for i in range(40)] * 100 + ["r1", "r2"])
    bins = get_bins({"x": x, "y": sample_labels(rng, np.where(x == "c07", 0.8, 0.2))})
    assert bins.categories[0] == ["c07"] and bins.label.iloc[-1] == "(2 rare categories)"


def test_labels_follow_value_type():
    y = ["no", "no", "yes", "yes"] * 30
    bins = get_bins({"x": ["S", "M", "L", "XL"] * 30, "y": y}, ordinal=["x=S,M,L,XL"])
    assert (bins.label.tolist(), bins["max"].tolist()) == (["S to M", "L to XL"], ["M", "XL"])
    bins = get_bins({"x": [1 / 3, 2 / 3, 0.6666668, 1234567] * 30, "y": y})
    assert bins.label.tolist() == ["0.333333 to 0.6666667", "0.6666668 to 1234567"]
    bins = get_bins({"x": ["08:30", "09:15", "17:00", "21:45"] * 30, "y": y})
    assert bins.label.tolist() == ["08:30 to 09:15", "17:00 to 21:45"]
    dates = pd.date_range("2023-01-02", periods=140).repeat(3)
    bins = get_bins({"x": dates, "y": np.where(dates.day_of_week == 5, "yes", "no")})
    assert dict(zip(bins.label, bins.rate, strict=True)) == {
        day: day == "Sat" for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    }
