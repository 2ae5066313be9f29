import inspect
import json
import pickle
import sqlite3
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import splitscore
from splitscore import ReadingNote, UsageError
from tests.commands import CHURN, HOUSES, get_stdout

pytestmark = pytest.mark.filterwarnings("ignore::splitscore.ReadingNote")


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def create_frame(labels):
    size = np.tile(np.arange(len(labels)), 30)
    frame = pd.DataFrame({"size": size / 2, "colour": np.resize(["red", "blue", None], len(size))})
    frame["y"] = pd.Series(labels).take(size).reset_index(drop=True)
    return frame.set_axis([f"row {i // 2}" for i in range(len(frame))])


def test_import_loads_no_library():
    code = "import sys, splitscore; print({'numpy', 'pandas', 'sklearn'} & {*sys.modules})"
    assert run_python("-c", code).stdout == "set()\n"


def test_only_estimators_require_sklearn():
    code = f"""
import gc, os, signal, sys
sys.modules["sklearn"] = None
get_state = lambda: (gc.isenabled(), dict(os.environ), signal.getsignal(signal.SIGINT))
before = get_state()
from splitscore import *
import inspect, splitscore
inspect.getmembers(splitscore)
assert tree({CHURN!r}, folds=0).leaves > 1 and get_state() == before
try:
    splitscore.TreeClassifier
except ImportError as error:
    print(error)
"""
    assert "pip install '.[sklearn]'" in run_python("-c", code).stdout


def test_public_callables_have_signatures():
    members = [getattr(splitscore, name) for name in splitscore.__all__]
    members += [splitscore.TreeClassifier, splitscore.TreeRegressor, splitscore.ColumnSelector]
    for owner in list(filter(inspect.isclass, members)):
        members += [value for name, value in vars(owner).items() if not name.startswith("_")]
    for function in filter(inspect.isfunction, [*members, splitscore.score_columns]):
        assert inspect.signature(function).parameters


def test_rank_matches_command_json():
    expected = json.loads(
        get_stdout("rank", CHURN, "--given", "contract", "--pairs", "--format=json")
    )
    scores = splitscore.rank(CHURN, given="contract", pairs=True)
    pd.testing.assert_frame_equal(scores, pd.DataFrame(expected.pop("columns")))
    assert scores.attrs.pop("notes") and scores.attrs == expected


def test_tree_matches_command_report():
    tree = splitscore.tree(CHURN, algo="c45", max_depth=2, explain=True)
    assert f"{tree}\n".replace("keep_ids=True", "--keep-ids") == get_stdout(
        "tree", CHURN, "--algo=c45", "--max-depth=2", "--explain"
    )


@pytest.mark.parametrize(
    "labels",
    [
        [10, 2, -1],
        [True, False],
        ["b", "a"],
        ["1", "2"],
        [1.0, 0.0],
        [2**60 + 1, 2**60],
        [1, "a"],
        np.array([3, 1], np.uint8),
        np.array([0.1, 0.7], np.float32),
        pd.array([1, 0], "Int64"),
        pd.array([True, False], "boolean"),
        pd.Categorical([3, 1], categories=[9, 3, 1]),
        pd.to_datetime(["2021-03-04", "2020-01-01"], utc=True),
    ],
    ids=str,
)
def test_predictions_keep_target_dtype_and_frame_index(labels):
    frame = create_frame(labels)
    original = frame.copy(deep=True)
    tree = pickle.loads(pickle.dumps(splitscore.tree(frame, "y", task="classification", folds=0)))
    pd.testing.assert_series_equal(tree.predict(frame), frame["y"].rename("prediction"))
    assert tree.predict_proba(frame).idxmax(axis=1).tolist() == frame["y"].tolist()
    assert set(tree.rules()["prediction"]) == set(frame["y"])
    pd.testing.assert_frame_equal(frame, original)


def test_classes_equal_in_python_stay_distinct():
    frame = create_frame([1, True, "x"]).rename(columns={"y": ""})
    assert splitscore.tree(frame).predict(frame).tolist()[:3] == ["1", "True", "x"]


def test_merged_labels_use_modal_form_and_exclude_missing():
    frame = create_frame(["Yes ", "yes", "yes", "no", None, "N/A"])
    assert splitscore.tree(frame, "y").classes.tolist() == ["no", "yes"]


@pytest.mark.parametrize("labels", [[10, 2], [True, False], ["007", "a"], [0.5, 2.0]], ids=str)
def test_saved_and_pickled_trees_predict_identically(labels, tmp_path):
    frame = create_frame(labels)
    tree = splitscore.tree(frame, "y", task="classification")
    tree.predict(frame)
    tree.save(tmp_path / "model.json")
    for restored in (splitscore.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(tree))):
        pd.testing.assert_series_equal(restored.predict(frame), tree.predict(frame))
        assert restored.to_json() == tree.to_json() and str(restored) == str(tree)


def test_report_matches_command_page(tmp_path):
    tree = splitscore.report(CHURN, output=tmp_path / "page.html", max_leaves=4)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page == get_stdout("report", CHURN, "--max-leaves=4", "-o", "-") and tree.leaves <= 4


def test_notebook_html_escapes_labels():
    html = splitscore.tree(create_frame(["<script>", "b"]), "y")._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html


def test_save_rejects_training_file(tmp_path):
    create_frame([0, 1]).to_csv(tmp_path / "d.csv", index=False)
    with pytest.raises(UsageError, match="also an input"):
        splitscore.tree(tmp_path / "d.csv").save(tmp_path / "d.csv")


def test_exports_agree_with_predict():
    frame = pd.read_csv(HOUSES)
    tree = splitscore.tree(frame, max_leaves=8, test=frame.head(50))
    assert (tree.evaluation.method, tree.evaluation.rows) == ("test", 50)
    predictions = tree.predict(frame).tolist()
    assert tree.predict(HOUSES).tolist() == predictions
    exec(tree.to_python(), module := {})
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    assert [module["predict"](row) for row in rows] == predictions
    frame.to_sql("houses", database := sqlite3.connect(":memory:"))
    assert [row[-1] for row in database.execute(tree.to_sql("houses"))] == pytest.approx(
        predictions
    )
    database.close()
    assert "digraph" in tree.to_dot() and len(tree.rules()) == tree.leaves
    with pytest.raises(UsageError, match="regression"):
        tree.predict_proba(frame)


def test_explain_returns_rule_of_each_row():
    frame = create_frame(["a", "b"])
    tree = splitscore.tree(frame, "y")
    prediction_by_rule = tree.rules().set_index("rule")["prediction"]
    assert tree.explain(frame).map(prediction_by_rule).tolist() == frame["y"].tolist()


def test_test_frame_keeps_weights():
    frame = create_frame([0, 1]).assign(count=3)
    for weight in ("count", "COUNT"):
        tree = splitscore.tree(frame, "y", weight=weight, weights_are="counts", test=frame)
        assert tree.evaluation.rows == 180


def test_predict_handles_empty_frame_and_single_leaf():
    frame = create_frame([0, 1])
    assert splitscore.tree(frame, "y").predict(frame.head(0)).empty
    assert splitscore.tree(frame, "y", max_depth=0).predict(frame).tolist() == [0] * len(frame)


@pytest.mark.parametrize(
    "names", [[2, 1, 0], [("a", 1), ("a", 2), ("b", 1)], [" a", "b,c", 1.5], ["", "b", "c"]]
)
def test_column_labels_may_be_any_hashable(names):
    frame = create_frame([0, 1]).set_axis(names, axis=1)
    assert splitscore.rank(frame, names[2])["name"].tolist() == names[:2]
    assert splitscore.rank(frame, names[2], exclude=[names[1]])["name"].tolist() == names[:1]
    assert splitscore.tree(frame, names[2]).predict(frame).tolist() == frame[names[2]].tolist()


def test_notes_form_one_warning_at_calling_line():
    frame = create_frame(["a", "b", None])
    with pytest.warns(ReadingNote, match="(?s)target=.*30 rows") as caught:
        tree = splitscore.tree(frame, exclude="size", algo="id3")
    assert [warning.filename for warning in caught] == [__file__]
    assert str(caught[0].message).splitlines() == tree.notes
    with pytest.warns(ReadingNote, match="not seen in training") as caught:
        tree.predict(frame.assign(colour="green"))
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert splitscore.rank(frame, quiet=True).attrs["notes"]
        assert not splitscore.rank(create_frame([0, 1]), "y").attrs["notes"]


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        ("tree", {"max_dept": 2}, TypeError, "Did you mean 'max_depth'"),
        ("rank", {"algo": "c45"}, TypeError, "Unknown keyword 'algo'"),
        ("tree", {"algo": "c50"}, UsageError, "one of 'id3', 'c45'"),
        (
            "tree",
            {"max_depth": -1},
            UsageError,
            "max_depth= must be an integer of 0 or more, not -1",
        ),
        ("tree", {"max_depth": "3"}, UsageError, "an integer, not '3'"),
        ("tree", {"folds": 2.5}, UsageError, "an integer"),
        ("tree", {"seed": True}, UsageError, "an integer, not True"),
        ("tree", {"confidence": 0.7}, UsageError, "to 0.5, not 0.7"),
        ("tree", {"explain": "size"}, UsageError, "True or False"),
        ("tree", {"prune": "no"}, UsageError, "True or False"),
        ("tree", {"cp": 0.1, "prune": False}, UsageError, "cannot be combined with prune=False"),
        ("rank", {"target": ["y"]}, UsageError, "one name"),
        ("rank", {"target": "sise"}, UsageError, "Did you mean 'size'"),
        ("rank", {"columns": []}, UsageError, "is empty"),
        ("rank", {"top": 0}, UsageError, "1 or more"),
        ("rank", {"threads": -1}, UsageError, "from 1 to 1024"),
    ],
)
def test_invalid_keyword_raises_descriptive_error(function, options, error, message):
    with pytest.raises(error, match=message):
        getattr(splitscore, function)(create_frame([0, 1]), **options)


def test_released_result_attributes_are_stable():
    classifier, regressor = splitscore.tree(CHURN, max_depth=2), splitscore.tree(HOUSES, folds=2)
    common = ["node", "rule", "prediction", "rows", "coverage"]
    assert list(classifier.rules()) == [*common, "confidence", "lift"]
    assert list(regressor.rules()) == [*common, "spread"]
    for name in ("method", "rows", "accuracy", "baseline", "interval", "confusion"):
        assert getattr(classifier.evaluation, name) is not None
    assert regressor.evaluation.rmse > regressor.evaluation.mae > 0


def test_leak_warning_names_keyword_in_notes_and_flag_in_model():
    tree = splitscore.tree(create_frame(["a", "b", "c"]), "y")
    assert "exclude=" in tree.notes[-1] and "--" not in tree.notes[-1]
    assert "--exclude" in tree.to_json()
