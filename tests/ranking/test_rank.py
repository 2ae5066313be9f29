import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splitscore.data.dataset import IdentifierFlag
from splitscore.errors import UsageError
from splitscore.execution import threads
from splitscore.options import RankOptions
from splitscore.ranking.rank import rank_dataset
from splitscore.reporting.ranking.records import render_json
from tests.tables import draw_random_table, make_dataset

TICKETS = {
    "ticket_id": [f"T-{101 + i}" for i in range(12)],
    "channel": ["phone"] * 4 + ["chat"] * 4 + ["email"] * 4,
    "attachment": ["no", "yes", "yes", "no", "yes", "yes", "no", "no", "yes", "yes", "yes", "no"],
    "y": list("111010000000"),
}
IDENTIFIERS = {"ticket_id": IdentifierFlag("all differ", is_group_identifier=False)}
few_examples = settings(max_examples=25, deadline=None, derandomize=True)


def rank_by_name(table, options=None, **dataset_fields):
    return {
        c.name: c
        for c in rank_dataset(
            make_dataset(table, **dataset_fields), options or RankOptions()
        ).columns
    }


def get_scores(column):
    return column.gain, column.split_info, column.gain_ratio, column.gini_gain


def compute_impurity(ys):
    if not isinstance(ys[0], str):
        return np.var(ys)
    probabilities = np.unique(ys, return_counts=True)[1] / len(ys)
    return -probabilities @ np.log2(probabilities)


def compute_conditional_impurity(keys, ys):
    branches = [[y for k, y in zip(keys, ys, strict=True) if k == key] for key in set(keys)]
    return sum(len(branch) * compute_impurity(branch) for branch in branches) / len(ys)


def compute_reference_gain(xs, ys):
    if any(isinstance(x, str) for x in xs):
        return compute_impurity(ys) - compute_conditional_impurity(xs, ys)
    thresholds = {x for x in xs if x is not None} or {0}
    return compute_impurity(ys) - min(
        compute_conditional_impurity([None if x is None else x <= threshold for x in xs], ys)
        for threshold in thresholds
    )


def test_ticket_scores_match_worked_example():
    ranking = rank_dataset(make_dataset(TICKETS, identifiers=IDENTIFIERS), RankOptions())
    channel, attachment, identifier = ranking.columns
    assert ranking.target.impurity == pytest.approx(0.9183, abs=5e-5)
    assert get_scores(channel) == pytest.approx((0.3774, 1.5850, 0.2381, 0.1944), abs=5e-5)
    assert get_scores(attachment) == pytest.approx((0.0428, 0.9799, 0.0437, 0.0254), abs=5e-5)
    assert get_scores(identifier) == pytest.approx((0.9183, 3.5850, 0.2562, 0.4444), abs=5e-5)
    assert (
        identifier.is_excluded,
        identifier.flags[0].kind,
        identifier.adjusted_gain,
        identifier.p_value,
    ) == (
        True,
        "id",
        0,
        1,
    )


def test_kept_identifier_leads_by_gain_but_not_adjusted_gain():
    kept = {"identifiers": IDENTIFIERS, "keep_ids": True}
    assert next(iter(rank_by_name(TICKETS, RankOptions(by="gain"), **kept))) == "ticket_id"
    assert next(iter(rank_by_name(TICKETS, **kept))) == "channel"


def test_wine_and_customer_scores_match_worked_examples():
    wines = make_dataset(
        {"x": list("aabb"), "y": list("gpgp")}, weights=np.array([50.0, 10, 10, 30])
    )
    ranking = rank_dataset(wines, RankOptions())
    assert ranking.target.gini == pytest.approx(0.48)
    assert ranking.columns[0].gini_index == pytest.approx(0.3167, abs=5e-5)
    customers = rank_by_name({"x": list("aaaaabbbbb"), "y": list("1111000000")})
    assert customers["x"].gain == pytest.approx(0.6100, abs=5e-5)


@pytest.mark.parametrize(("start", "step"), [(1e-9, 1e-10), (1e9, 0.25)])
def test_threshold_separates_close_values(start, step):
    x = rank_by_name({"x": [start + i * step for i in range(6)], "y": list("aaabbb")})["x"]
    assert (x.gain, x.threshold) == (pytest.approx(1), pytest.approx(start + 2.5 * step, rel=1e-15))


@pytest.mark.parametrize("y", [list("abc") * 7, [0.1, 0.7, 1e3] * 7])
def test_constant_and_independent_columns_score_zero(y):
    table = {"same": [5] * 21, "empty": [None] * 21, "even": [f"v{i // 3}" for i in range(21)]}
    columns = rank_by_name(table | {"number": [i // 3 for i in range(21)], "y": y})
    assert {(c.gain, c.gini_gain or 0, c.p_value) for c in columns.values()} == {(0, 0, 1)}
    for name in ("same", "empty"):
        assert (columns[name].gain_ratio, columns[name].threshold) == (None, None)
        assert [flag.kind for flag in columns[name].flags] == ["constant"]


@few_examples
@given(draw_random_table() | draw_random_table(regression=True))
def test_gains_match_reference_implementation(table):
    for name, column in rank_by_name(table).items():
        assert column.gain == pytest.approx(
            compute_reference_gain(table[name], table["y"]), abs=1e-8
        )


@few_examples
@given(draw_random_table() | draw_random_table(regression=True))
def test_conditional_gain_is_mean_gain_within_strata(table):
    row_count = len(table["y"])
    columns = rank_by_name(
        table | {"z": [f"z{i % 3}" for i in range(row_count)]}, RankOptions(given=["z"])
    )
    assert "z" not in columns
    for name, column in columns.items():
        strata = [(table[name][i::3], table["y"][i::3]) for i in range(3)]
        expected = sum(len(ys) * compute_reference_gain(xs, ys) for xs, ys in strata) / row_count
        assert column.gain == pytest.approx(expected, abs=1e-8)


@few_examples
@given(
    draw_random_table() | draw_random_table(regression=True),
    st.sampled_from([3, 200]),
    st.booleans(),
)
def test_frequency_table_scores_equal_expanded_rows(table, max_count, conditional):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, max_count, len(table["y"]))
    rows = rng.permutation(np.arange(len(counts)).repeat(counts))
    options = RankOptions(given=["x0"] * (conditional and "x1" in table))
    weighted = rank_by_name(table, options, weights=counts.astype(float))
    expanded = rank_by_name({name: [v[i] for i in rows] for name, v in table.items()}, options)
    for name, column in weighted.items():
        actual, expected = (
            [score or 0 for score in (*get_scores(c), c.threshold, c.adjusted_gain, c.log10_p)]
            for c in (column, expanded[name])
        )
        assert actual == pytest.approx(expected, rel=1e-6, abs=1e-8)


def test_output_is_independent_of_thread_count():
    rng = np.random.default_rng(0)
    table = {f"x{i}": rng.integers(0, 2 + i, 3000).tolist() for i in range(200)}
    dataset, outputs = make_dataset(table | {"y": rng.normal(size=3000).tolist()}), set()
    for count in (1, 3):
        with threads.limit_threads(count):
            outputs.add(render_json(rank_dataset(dataset, RankOptions())))
    assert len(outputs) == 1
    assert len(json.loads(outputs.pop())["columns"]) == 200


def test_given_column_explains_its_exact_and_noisy_copies():
    rng = np.random.default_rng(0)
    z, other = rng.normal(size=(2, 2000))
    table = {"z": z, "copy": 3 * z, "noisy_copy": z + rng.normal(size=2000), "other": other}
    y = np.where(2 * z + other + rng.normal(size=2000) > 0, "a", "b")
    columns = rank_by_name(
        {k: v.tolist() for k, v in (table | {"y": y}).items()}, RankOptions(given=["z"])
    )
    assert [name for name, column in columns.items() if column.is_significant] == ["other"]
    assert (columns["copy"].gain, columns["copy"].flags[0].of) == (0, "z")


@pytest.mark.parametrize(
    "options",
    [
        RankOptions(by="gini"),
        RankOptions(given=["x"]),
        RankOptions(explain="w"),
        RankOptions(given=["y"]),
    ],
)
def test_invalid_options_raise_usage_error(options):
    with pytest.raises(UsageError):
        rank_by_name({"x": list("aabb"), "y": [1.5, 2, 3, 4]}, options)
