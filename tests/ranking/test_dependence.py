import numpy as np
import pandas as pd
import pytest

import splitscore
from splitscore.api.keywords import Observer
from splitscore.api.rank import run_rank
from splitscore.errors import UsageError
from splitscore.options import RankOptions, ReadOptions, RuntimeOptions
from splitscore.ranking.dependence import BlockHierarchy
from splitscore.reporting.ranking.content import build_blocks
from splitscore.reporting.ranking.records import render_csv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rank_frame(columns, **keywords):
    return splitscore.rank(pd.DataFrame(columns), target="y", **keywords).set_index("name")


def test_group_design_effect_matches_sum_over_pairs():
    rng = np.random.default_rng(0)
    blocks, codes = np.arange(80) % 13, rng.integers(3, size=80)
    y = rng.normal(size=13)[blocks] + rng.normal(size=80)
    y = (y - y.mean()) / y.std()
    is_same = blocks == blocks[:, None]
    correlations = np.eye(80)
    for mask in (is_same & ~np.eye(80, dtype=bool), ~is_same):
        correlations[mask] = np.outer(y, y)[mask].mean()
    contrasts = [(codes == code) - (codes == code).mean() for code in range(3)]
    expected = [x @ correlations @ x / (x @ x) for x in contrasts]
    hierarchy = BlockHierarchy(blocks, False, np.ones(80), y[:, None])
    assert hierarchy.compute_design_effects(codes) == pytest.approx(expected)


@pytest.mark.parametrize(("part", "attribute"), [("weekday", "day_of_week"), ("month", "month")])
def test_date_part_wins_and_keeps_textbook_threshold(part, attribute):
    days = pd.date_range("2020-01-01", periods=1500)
    y = 3 * (getattr(days, attribute) % 3 == 0) + np.random.default_rng(0).normal(size=1500)
    day = rank_frame({"day": days, "y": y}).loc["day"]
    assert (day.date_part, day.beats_chance) == (part, True)
    assert day.adjusted_gain > 5 * day.variance_reduction
    assert day.threshold.startswith("202")


def test_drifting_column_has_no_p_value_in_any_view():
    rng = np.random.default_rng(1)
    walk, y = rng.normal(0.2, 1, (2, 500)).cumsum(axis=1)
    columns = {"day": pd.date_range("2020-01-01", periods=500), "walk": walk, "y": y}
    frame = pd.DataFrame(columns).sample(frac=1, random_state=0)
    scores = rank_frame(frame).loc["walk"]
    assert pd.isna(scores.p_value)
    assert not scores.beats_chance
    options = RankOptions(pairs=True, explain="walk")
    ranking = run_rank(frame, ReadOptions(target="y"), options, Observer(RuntimeOptions()))
    assert "No valid p-value for" in str([*build_blocks(ranking)])
    assert ",,,false," in render_csv(ranking._replace(explanation=None, pair_search=None))


def test_column_that_explains_the_drift_is_significant():
    rng = np.random.default_rng(0)
    tenure = rng.integers(1500, size=3000)
    signup = pd.Timestamp("2024-01-01") - pd.to_timedelta(tenure, "D")
    y = rng.random(3000) < np.where(tenure < 375, 0.5, 0.15)
    scores = rank_frame({"signup": signup, "tenure": tenure // 30, "y": y})
    assert (scores.p_value < 1e-10).all()


def test_repeating_identifier_is_tested_against_rows():
    rng = np.random.default_rng(0)
    machines = rng.integers(60, size=5000)
    columns = {
        "machine_id": [f"M{machine}" for machine in machines],
        "line": np.where(machines < 30, "a", "b"),
        "y": rng.random(5000) < np.where(machines < 3, 0.6, 0.02),
    }
    default, kept = rank_frame(columns), rank_frame(columns, keep_ids=True)
    assert default.p_value["machine_id"] == kept.p_value["machine_id"] < 1e-50
    assert (default.index[-1], kept.index[0]) == ("machine_id", "machine_id")
    assert default.p_value["line"] == kept.p_value["line"] > 0.05
    assert rank_frame(columns, no_group=True).p_value["line"] < 1e-10
    with pytest.raises(UsageError, match="conflicts"):
        rank_frame(columns, no_group=True, group="line")


def test_shared_trend_is_significant_only_with_a_local_effect():
    rng = np.random.default_rng(0)
    trend, *walks = rng.normal(0.2, 1, (11, 400)).cumsum(axis=1)
    cause = trend + rng.normal(0, 6, 400)
    columns = {f"walk_{index}": walk for index, walk in enumerate(walks)}
    others = {"day": pd.date_range("2020-01-01", periods=400), "cause": cause}
    scores = rank_frame(columns | others | {"y": cause + rng.normal(0, 14, 400)})
    assert scores.p_value[[*columns]].isna().all()
    assert scores.p_value["cause"] < 1e-10


def test_drifting_cause_outranks_weak_column_without_a_p_value():
    rng = np.random.default_rng(2)
    cause, drift = rng.normal(size=(2, 600)).cumsum(axis=1)
    cause, weak = cause / cause.std(), rng.normal(size=600)
    cause += rng.normal(0, 0.2, 600)
    y = cause + drift / drift.std() + 0.3 * weak
    days = pd.date_range("2020-01-01", periods=600)
    scores = rank_frame({"day": days, "cause": cause, "weak": weak, "y": y})
    assert scores.adjusted_gain["cause"] > scores.adjusted_gain["weak"] > 0
    assert pd.isna(scores.p_value["cause"])


def test_seasonal_cause_ranks_above_noise_without_a_local_effect():
    rng = np.random.default_rng(0)
    days = rng.integers(400, size=6000)
    rate, noise = np.sin(days / 58).round(2), rng.normal(size=6000)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    y = rate + np.sin(days / 9) / 2 + rng.normal(0, 0.5, 6000)
    scores = rank_frame({"day": dates, "rate": rate, "noise": noise, "y": y})
    assert scores.adjusted_gain["rate"] > scores.variance_reduction["rate"] / 2
