"""`cost`, `balance` and `positive` never change the probabilities."""

import pytest

import splitscore
from tests.trees.test_auto import fit_tree, make_risk_table

FRAME = make_risk_table()
POSITIVE_RATE = (FRAME.y == "yes").mean()


@pytest.mark.parametrize("algo", ["auto", "cart", "id3"])
@pytest.mark.parametrize(
    ("options", "threshold"),
    [
        ({"cost": "yes=10"}, 1 / 11),
        ({"cost": {"YES": 5, "no": 0.5}}, 1 / 11),
        ({"cost": "yes=20,no=2"}, 1 / 11),
        ({"balance": True}, POSITIVE_RATE),
        ({"positive": "no"}, 0.5),
    ],
)
def test_decision_option_moves_only_the_predicted_class(tmp_path, algo, options, threshold):
    fit_tree(FRAME, algo=algo, **options).save(tmp_path / "model.json")
    tree = splitscore.load(tmp_path / "model.json")
    probabilities = tree.predict_proba(FRAME)
    assert probabilities.equals(fit_tree(FRAME, algo=algo).predict_proba(FRAME))
    assert list(tree.predict(FRAME) == "yes") == list(probabilities["yes"] > threshold)
    assert tree.model.positive_class == options.get("positive", "yes")


@pytest.mark.parametrize("cost", ["yes", "yes=0", "yes=-1", "yes=nan", "yes=ten", "maybe=2"])
def test_invalid_cost_is_rejected(cost):
    with pytest.raises(splitscore.UsageError, match="cost"):
        fit_tree(FRAME, cost=cost)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "auto"), ({"cp": 0}, "cart"), ({"surrogates": 0}, "cart"), ({"confidence": 0.1}, "c45")],
)
def test_exclusive_option_selects_algorithm(options, expected):
    assert fit_tree(FRAME, **options).model.algo == expected
    estimator = splitscore.TreeClassifier(**options).fit(FRAME[["age"]], FRAME.y)
    assert estimator.tree_.model.algo == expected
