"""Extreme dates, weights and targets give a result or a specific error."""

import numpy as np
import pandas as pd
import pytest

import splitscore

pytestmark = pytest.mark.filterwarnings("ignore::splitscore.ReadingNote")

LABELS = ["yes"] * 50 + ["no"] * 70


@pytest.mark.parametrize("algo", ["auto", "cart", "c45", "id3"])
@pytest.mark.parametrize(
    "dates",
    [
        ("9999-12-31 23:59:59.999999", "9999-12-31 23:59:59.999970"),
        ("9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+05:00"),
    ],
)
def test_extreme_dates_survive_saving(algo, dates, tmp_path):
    frame = pd.DataFrame({"valid_to": np.repeat(dates, [50, 70]), "y": LABELS})
    splitscore.tree(frame, "y", algo=algo, folds=0).save(tmp_path / "m.json")
    tree = splitscore.load(tmp_path / "m.json")
    assert list(tree.predict(frame)) == LABELS
    assert "valid_to" in str(tree)


@pytest.mark.parametrize("scale", [1e-310, 1e19, 1e307])
def test_result_is_independent_of_weight_scale(scale):
    frame = pd.DataFrame({"x": list("ab" * 25 + "bcc" * 20 + "a" * 10), "y": LABELS})
    weights = np.tile([1.0, 2.5, 4.0], 40)
    expected, actual = (
        splitscore.tree(frame.assign(w=w), "y", weight="w", algo="cart").model.nodes[0].class_counts
        for w in (weights, weights * scale)
    )
    assert actual == pytest.approx(expected)


def test_counts_beyond_limit_are_rejected_by_name():
    frame = pd.DataFrame({"x": list("aabb"), "exposure": 1e19, "y": ["yes", "no"] * 2})
    with pytest.raises(splitscore.DataError, match=r"'exposure' cannot be counts.*1e\+15"):
        splitscore.rank(frame, "y", weight="exposure", weights_are="counts")


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_regressor_rejects_out_of_range_target(scale):
    features = np.arange(40.0)[:, None]
    with pytest.raises(splitscore.DataError, match=r"y spans .* 2e-60 to 2e\+60"):
        splitscore.TreeRegressor().fit(features, features[:, 0] * scale)
