"""Which columns are selected, and how accurate the reported skill is."""

import numpy as np
import pandas as pd
import pytest

import splitscore


def create_noise(row_count, column_count, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, column_count)).round(3)
    return pd.DataFrame(values).add_prefix("x"), rng


def sample_labels(rng, probabilities):
    return np.where(rng.random(len(probabilities)) < probabilities, "yes", "no")


def select_columns(frame, y, **options):
    return splitscore.select(frame.assign(y=y), "y", quiet=True, **options)


def select_names(frame, y, **options):
    return select_columns(frame, y, **options)["name"].tolist()


def test_skill_matches_explained_variance():
    frame, rng = create_noise(3000, 8)
    result = select_columns(frame, 2 * frame.x5 + frame.x2 + rng.normal(size=3000))
    assert result["name"].tolist() == ["x5", "x2"]
    np.testing.assert_allclose(result["skill"], [4 / 6, 5 / 6], atol=0.03)
    np.testing.assert_allclose(result["added_skill"].cumsum(), result["skill"])
    assert result.attrs["lost_skill"] == pytest.approx(0, abs=0.02)


def test_lost_skill_is_that_of_omitted_columns():
    frame, rng = create_noise(3000, 4)
    result = select_columns(frame, 2 * frame.x0 + frame.x1 + rng.normal(size=3000), k=1)
    assert result.attrs["lost_skill"] == pytest.approx(1 / 6, abs=0.03)


@pytest.mark.parametrize("column_count", [10, 400])
def test_noise_selects_nothing_and_has_no_skill(column_count):
    frame, rng = create_noise(200, column_count)
    y = rng.choice(["yes", "no"], 200)
    assert select_names(frame, y) == []
    # One estimate has a standard error of about 0.03, so bias shows only in a mean.
    results = [select_columns(frame, rng.permutation(y), k=5) for _ in range(6)]
    assert all(len({*result["name"]}) == 5 for result in results)
    assert np.mean([result["skill"] for result in results]) < 0


def test_near_duplicates_do_not_crowd_out_weaker_cause():
    frame, rng = create_noise(1500, 6)
    y = 4 * frame.x0 + frame.x1 + rng.normal(size=1500)
    copies = {f"copy{index}": frame.x0 + rng.normal(0, 0.03, 1500) for index in range(25)}
    names = select_names(frame.drop(columns="x0").assign(**copies), y, k=4)
    assert names[1] == "x1"
    assert [name.startswith("copy") for name in names] == [True, False, False, False]


def test_categorical_near_duplicate_is_not_selected():
    frame, rng = create_noise(1500, 4)
    codes = rng.integers(0, 4, 1500)
    relabeled = np.where(rng.random(1500) < 0.02, rng.integers(0, 4, 1500), codes)
    frame = frame.assign(a=np.array([*"pqrs"])[codes], b=np.array([*"dcba"])[relabeled])
    names = select_names(frame, codes + rng.normal(size=1500), k=3)
    assert len({"a", "b"} & {*names}) == 1


def test_correlated_columns_are_selected_if_their_difference_matters():
    frame, rng = create_noise(4000, 5)
    frame = frame.assign(start=frame.x0, end=frame.x0 + 0.2 * frame.x1)  # A correlation of 0.98.
    y = frame.x0 + frame.x1 + rng.normal(size=4000)
    assert {*select_names(frame.drop(columns=["x0", "x1"]), y, k=2)} == {"start", "end"}


@pytest.mark.parametrize("column_count", [20, 600])
def test_xor_pair_is_preferred_to_weak_main_effects(column_count):
    frame, rng = create_noise(1200, column_count)
    logits = np.where(frame.x7 * frame.x13 > 0, 2, -2) + 0.7 * frame.x2 + 0.7 * frame.x3
    y = sample_labels(rng, 1 / (1 + np.exp(-logits)))
    assert {*select_names(frame, y, k=2)} == {"x7", "x13"}
    assert {"x7", "x13"} <= {*select_names(frame, y)} <= {"x2", "x3", "x7", "x13"}


def test_multiclass_target():
    frame, rng = create_noise(900, 8)
    scores = np.column_stack([2 * frame.x1, 2 * frame.x6, np.zeros(900)])
    y = np.array([*"abc"])[(scores + rng.gumbel(size=(900, 3))).argmax(axis=1)]
    assert {*select_names(frame, y)} == {"x1", "x6"}


def test_date_is_selected_for_its_weekday():
    frame, rng = create_noise(1500, 5)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 1500), "D")
    y = sample_labels(rng, np.where(dates.day_of_week > 4, 0.7, 0.1))
    result = select_columns(frame.assign(placed=dates), y)
    assert result["name"].tolist() == ["placed"] and result["skill"][0] > 0.25


def test_group_fingerprint_has_no_skill():
    frame, rng = create_noise(60, 4)
    frame = frame.assign(patient=range(60), y=rng.normal(size=60)).loc[np.arange(60).repeat(20)]
    y = frame.y + rng.normal(0, 1, 1200)
    assert select_columns(frame, y, group="patient", k=2)["skill"].max() < 0.1


def test_ineligible_columns_are_skipped():
    frame, rng = create_noise(800, 3)
    y = sample_labels(rng, np.where(frame.x0 > 0, 0.7, 0.2))
    leaks = {f"fee{index}": np.where(y == "yes", rng.random(800), np.nan) for index in range(5)}
    frame = frame.assign(user_id=range(800), doubled=2 * frame.x0, unit="kg", **leaks)
    result = select_columns(frame, y, k=9)
    assert sorted(result["name"]) == ["x0", "x1", "x2"]
    kinds = {entry["name"]: entry["kind"] for entry in result.attrs["skipped"]}
    expected = {"user_id": "id", "doubled": "redundant", "unit": "constant"}
    assert kinds == expected | dict.fromkeys(leaks, "leak")
    notes = " ".join(result.attrs["notes"])
    assert all(f"'{name}'" in notes for name in leaks)
    assert "k=9 exceeds the 3 eligible columns" in notes
    assert select_names(frame, y, keep_leaks=True)[0] in leaks


def test_k_exceeds_screened_column_count():
    frame, rng = create_noise(30, 100)
    assert len({*select_names(frame, frame.x0 + rng.normal(size=30), k=70)}) == 70


def test_result_is_independent_of_row_order_and_thread_count():
    frame, rng = create_noise(500, 8)
    frame["y"] = frame.x0 + frame.x1 * frame.x2 + rng.normal(size=500)
    expected = select_columns(frame, frame.y, k=4, threads=1)
    shuffled = frame.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(select_columns(shuffled, shuffled.y, k=4, threads=3), expected)


def test_tiny_table_has_no_skill_estimate():
    frame = pd.DataFrame({0: [*"ababababab"], 1: [*"aaaaabbbab"]})
    result = select_columns(frame, [*"pppppqqqqq"], k=1)
    assert result["name"].tolist() == [1] and result["skill"][0] is None
    assert "at least 25 rows" in result.attrs["notes"][-1]
