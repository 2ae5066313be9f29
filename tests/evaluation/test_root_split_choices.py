import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splitscore.api.observer import Observer
from splitscore.api.rank import rank_columns
from splitscore.evaluation.root_splits import choose_root_splits
from splitscore.options import RankOptions, RuntimeOptions
from splitscore.ranking.rank import rank_dataset
from tests.ranking.test_rank import IDENTIFIERS, TICKETS, get_scores
from tests.tables import draw_random_table, make_dataset


def choose_roots(dataset):
    return rank_columns(dataset, RankOptions(), Observer(RuntimeOptions())).root_choices


def test_c45_root_can_differ_from_top_gain_ratio():
    table = TICKETS | {"region": ["north"] + ["south"] * 11}
    ranking = rank_dataset(
        make_dataset(table, identifiers=IDENTIFIERS), RankOptions(by="gain-ratio")
    )
    assert get_scores(ranking.columns[0])[:3] == pytest.approx((0.1434, 0.4138, 0.3465), abs=5e-5)
    choice = choose_roots(make_dataset(table, identifiers=IDENTIFIERS))["c45"]
    assert choice.column == "channel"
    assert "region" in choice.reason


def assert_roots_match_exhaustive_search(dataset):
    choices = choose_roots(dataset)
    assert [p.column for p in choices.values()] == [
        p.column for p in choose_root_splits(dataset).values()
    ]


@given(
    st.booleans().flatmap(lambda r: draw_random_table(r, max_row_count=400)),
    st.sampled_from([0, 1, 0.1]),
)
def test_score_bounds_preserve_root_choices(table, weight_scale):
    rng, row_count = np.random.default_rng(0), len(table["y"])
    noise = {f"noise{i}": rng.random(row_count).tolist() for i in range(3)}
    weights = weight_scale * rng.integers(1, 30, row_count).astype(float) if weight_scale else None
    assert_roots_match_exhaustive_search(make_dataset(noise | table, weights=weights))


@pytest.mark.parametrize("seed", range(4))
def test_score_bounds_preserve_root_choices_on_large_table(seed):
    rng, row_count = np.random.default_rng(seed), 50_000
    x = rng.integers(0, [2, 5, 30, 100, 100, 100, 900], (row_count, 7))
    effects = [rng.normal(size=30)[x[:, i]] for i in range(3)]
    effects += [x[:, 3] > 97, abs(x[:, 4] - 50) / 25, x[:, 5] / 50]
    signal = 3 * rng.random(6) @ np.array(effects) + rng.normal(size=row_count)
    table = {f"x{i}": (x[:, i].astype(str) if i < 3 else x[:, i]).tolist() for i in range(7)}
    table["x5"][::4] = [None] * (row_count // 4)
    y = np.where(signal > np.median(signal), "a", "b").tolist()
    assert_roots_match_exhaustive_search(make_dataset(table | {"y": y}))


def test_id3_root_detects_periodic_effect():
    rng, row_count = np.random.default_rng(0), 60_000
    hour = rng.integers(0, 24, row_count)
    y = hour // 2 % 2
    weak = np.where(rng.random(row_count) < 0.6, y, rng.integers(0, 2, row_count))
    table = {"weak": weak.astype(str), "hour": hour, "y": y.astype(str)}
    dataset = make_dataset({name: values.tolist() for name, values in table.items()})
    assert_roots_match_exhaustive_search(dataset)
    assert choose_roots(dataset)["id3"].column == "hour"


def get_reasons(y, **table):
    table = {name: np.asarray(values).tolist() for name, values in (table | {"y": y}).items()}
    choices = choose_roots(make_dataset(table))
    return {algo: choice.reason for algo, choice in choices.items() if not choice.has_top_score}


def test_root_choice_explains_why_top_column_lost():
    rng, row = np.random.default_rng(0), np.arange(400)
    y = np.array([*"abcd"])[row % 4]
    weak = np.where(rng.random(400) < 0.15, row % 2, rng.integers(0, 2, 400)).astype(str)
    reasons = get_reasons(y, weak=weak, z=np.where(y == "a", rng.random(400), None))
    assert reasons.keys() == {"c45", "cart"}
    assert all(
        reason.startswith("z has") and "--algo auto" in reason for reason in reasons.values()
    )
    noisy = np.where(row < 20, "a", y)
    assert "only two" in get_reasons(y, is_a=(y == "a").astype(str), z=noisy)["cart"]
    assert (
        "too few rows" in get_reasons((row < 4).astype(str), a=(row < 7).astype(str), z=row)["cart"]
    )
    rare = np.where(row < 4, "c", np.array([*"ab"])[row % 2])
    assert (
        "too few rows"
        in get_reasons((row < 4).astype(str), a=(row < 7).astype(str), z=rare)["cart"]
    )
    is_in_tail = ((row < 100) | (row >= 300)).astype(str)
    assert "bins" in get_reasons(is_in_tail, x=row, z=np.where(row % 10, is_in_tail, "?"))["id3"]
    row = np.arange(4000)
    half = np.where(row % 5 == 0, row >= 2000, row < 2000).astype(str)
    category = (row < 1998).astype(str)
    assert "choice of its threshold" in get_reasons(half, z=row, category=category)["c45"]
