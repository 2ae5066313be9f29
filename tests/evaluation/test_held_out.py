"""The fields of an `Evaluation` against `sklearn.metrics`, on a weighted test set with ties."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import splitscore

pytestmark = pytest.mark.filterwarnings("ignore::splitscore.errors.ReadingNote")


def make_frames(seed, is_regression):
    """Return a training and a test set with frequency weights `w`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(0, 5, (500, 2)), columns=["a", "b"])
    frame["w"] = rng.integers(1, 5, len(frame))
    signal = frame.a - frame.b / 2 + rng.normal(size=len(frame))
    frame["y"] = signal.round(1) if is_regression else np.where(signal > 1.7, "yes", "no")
    return frame[:300], frame[300:]


def fit_with_test_set(training, test):
    return splitscore.tree(
        training, target="y", weight="w", weights_are="counts", test=test, max_depth=3
    )


@pytest.mark.parametrize("seed", range(3))
def test_classification_evaluation_matches_sklearn(seed):
    training, test = make_frames(seed, is_regression=False)
    tree = fit_with_test_set(training, test)
    result = tree.evaluation
    arguments = {"y_true": test.y, "y_pred": tree.predict(test), "sample_weight": test.w}
    assert result.accuracy == pytest.approx(metrics.accuracy_score(**arguments))
    assert result.confusion == metrics.confusion_matrix(**arguments).tolist()
    assert result.recall == pytest.approx(metrics.recall_score(**arguments, average=None))
    assert result.precision == pytest.approx(metrics.precision_score(**arguments, average=None))
    y_score = np.asarray(tree.predict_proba(test))[:, 1]
    assert result.auc == pytest.approx(metrics.roc_auc_score(test.y, y_score, sample_weight=test.w))
    assert result.baseline == pytest.approx(np.average(test.y == "no", weights=test.w))
    y_true, prior = test.y == "yes", np.average(training.y == "yes", weights=training.w)
    brier, prior_brier = (
        metrics.brier_score_loss(y_true, scores, sample_weight=test.w)
        for scores in (y_score, np.full(len(test), prior))
    )
    assert (result.brier, result.skill) == pytest.approx((brier, 1 - brier / prior_brier))
    assert result.log_loss == pytest.approx(metrics.log_loss(y_true, y_score, sample_weight=test.w))


@pytest.mark.parametrize("seed", range(3))
def test_regression_evaluation_matches_sklearn(seed):
    training, test = make_frames(seed, is_regression=True)
    tree = fit_with_test_set(training, test)
    result = tree.evaluation
    arguments = {"y_true": test.y, "y_pred": tree.predict(test), "sample_weight": test.w}
    assert result.rmse == pytest.approx(metrics.root_mean_squared_error(**arguments))
    assert result.mae == pytest.approx(metrics.mean_absolute_error(**arguments))
    assert result.r2 == pytest.approx(metrics.r2_score(**arguments))
    arguments["y_pred"] = np.full(len(test), np.average(training.y, weights=training.w))
    assert result.baseline == pytest.approx(metrics.root_mean_squared_error(**arguments))
    assert result.skill == pytest.approx(1 - (result.rmse / result.baseline) ** 2)


def test_rmse_interval_is_student_interval_of_squared_error():
    training, test = make_frames(0, is_regression=True)
    tree = fit_with_test_set(training, test)
    squared_errors = np.repeat((tree.predict(test) - test.y).to_numpy(float) ** 2, test.w)
    expected = np.sqrt(stats.ttest_1samp(squared_errors, 0).confidence_interval())
    assert tree.evaluation.interval == pytest.approx(expected, rel=1e-4)


def test_regression_permutation_importance_is_rmse_increase():
    frame = pd.DataFrame({"x": ["a", "b"] * 200, "y": [0.5, 10.5] * 200})
    result = splitscore.tree(frame, target="y", task="regression").evaluation
    # Half of the permuted rows get an error of 10.
    assert result.permutation_importance["x"] == pytest.approx(np.sqrt(50), rel=0.1)


def test_multiclass_metrics_match_sklearn_with_unseen_class():
    training, test = (
        frame.assign(y=pd.cut(frame.y, [-99, 0, 2, 99], labels=list("abc")).astype(str))
        for frame in make_frames(0, is_regression=True)
    )
    test.loc[test.index[:5], "y"] = "d"
    tree = fit_with_test_set(training, test)
    arguments = test.y, np.pad(tree.predict_proba(test), ((0, 0), (0, 1)))
    for name, score in (("brier", metrics.brier_score_loss), ("log_loss", metrics.log_loss)):
        expected = score(*arguments, sample_weight=test.w)
        assert getattr(tree.evaluation, name) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_gains_calibration_and_leaves_match_expanded_rows(seed):
    training, test = make_frames(seed, is_regression=False)
    tree = fit_with_test_set(training, test)
    result, rows = tree.evaluation, test.loc[test.index.repeat(test.w)].reset_index(drop=True)
    rows = rows.assign(score=tree.predict_proba(rows)["yes"], is_positive=rows.y == "yes")
    by_score = rows.groupby("score").is_positive
    ordered = by_score.transform("mean")[rows.score.sort_values(ascending=False).index].to_numpy()
    for step in result.gains:
        inclusion = (step.row_fraction * len(rows) - np.arange(len(rows))).clip(0, 1)
        assert step.recall == pytest.approx(ordered @ inclusion / ordered.sum())
        assert step.lift == pytest.approx(step.recall / step.row_fraction)

    start, by_rank = 0, rows.sort_values("score")
    for each in result.calibration:
        members = by_rank[start : (start := start + int(each.rows))]
        expected = members.score.mean(), members.is_positive.mean()
        assert (each.predicted, each.observed) == pytest.approx(expected)
    assert start == len(rows)

    assert sum(leaf.rows for leaf in result.leaves) == len(rows)
    for leaf in result.leaves:
        score = tree.model.get_probabilities(tree.model.nodes[leaf.node])[1]
        members = rows.is_positive[np.isclose(rows.score, score, rtol=0, atol=1e-12)]
        expected = stats.binomtest(members.sum(), len(members)).proportion_ci(method="wilson")
        assert (leaf.rows, leaf.observed) == pytest.approx((len(members), members.mean()))
        assert leaf.interval == pytest.approx(tuple(expected))


def test_skill_interval_matches_paired_bootstrap():
    training, test = make_frames(1, is_regression=True)
    tree = splitscore.tree(training, target="y", weight="w", weights_are="relative", test=test)
    predictions = tree.predict(test).to_numpy(float), np.average(training.y, weights=training.w)
    losses, prior_losses = ((test.w * (test.y - each) ** 2).to_numpy() for each in predictions)
    resamples = np.random.default_rng(0).integers(0, len(test), (2000, len(test)))
    skills = 1 - losses[resamples].sum(axis=1) / prior_losses[resamples].sum(axis=1)
    low, high = tree.evaluation.skill_interval
    assert high - low == pytest.approx(2 * 1.97 * skills.std(), rel=0.07)


def test_groups_of_test_set_widen_intervals():
    training, test = (f.assign(site=f.index) for f in make_frames(0, is_regression=False))
    repeated = pd.concat([test] * 9)
    single, grouped, ungrouped = (
        splitscore.tree(training, target="y", group="site", test=rows).evaluation
        for rows in (test, repeated, repeated.drop(columns="site"))
    )
    assert (grouped.grouped_by, ungrouped.grouped_by) == ("site", None)
    assert grouped.skill_interval == pytest.approx(single.skill_interval)
    assert grouped.interval == pytest.approx(single.interval)
    assert np.ptp(ungrouped.skill_interval) == pytest.approx(
        np.ptp(single.skill_interval) / 3, 0.02
    )


def test_test_set_without_known_class_is_rejected():
    training, test = make_frames(0, is_regression=False)
    with pytest.raises(splitscore.DataError, match=r"none of the model's classes.*'left'"):
        fit_with_test_set(training, test.assign(y=test.y.map({"yes": "left", "no": "stayed"})))


def test_model_stores_only_base_names(tmp_path):
    directory = tmp_path / "confidential"
    directory.mkdir()
    for name, frame in zip(("train.csv", "test.csv"), make_frames(0, False), strict=True):
        frame.to_csv(directory / name, index=False)
    tree = fit_with_test_set(directory / "train.csv", directory / "test.csv")
    tree.save(tmp_path / "model.json")
    assert (tree.model.training.source, tree.evaluation.source) == ("train.csv", "test.csv")
    assert "confidential" not in (tmp_path / "model.json").read_text()
    assert splitscore.load(tmp_path / "model.json").evaluation.leaves == tree.evaluation.leaves
