"""End-to-end tests of `tree` and `predict`."""

import csv
import io
import json

import pytest

from splitscore._kernels import INTERPRETED_REASON
from tests.commands import HOUSES, WEATHER, get_stdout, run_command


def parse_csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def weather_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "weather.json"
    get_stdout("tree", WEATHER, "--algo", "c45", "--save", path)
    return path


def test_predict_appends_columns_to_each_row(weather_model):
    new_rows = "note,wind,humidity,outlook\n=1+1,weak,high,sunny\nx,weak,high,foggy\n"
    result = run_command("predict", weather_model, "--probabilities", "--explain", stdin=new_rows)
    known, unseen = parse_csv_rows(result.stdout)
    assert (known["note"], known["prediction"], float(known["p_no"])) == ("'=1+1", "no", 1)
    assert "outlook = sunny" in known["rule"]
    assert float(unseen["p_no"]) == pytest.approx(5 / 14)
    assert "foggy" in result.stderr


def test_test_file_metrics_match_predictions(tmp_path):
    model_path = tmp_path / "houses.json"
    arguments = HOUSES, "--cp", 0.05, "--test", HOUSES, "--save", model_path, "--format", "json"
    result = run_command("tree", *arguments)
    assert "the same rows as the training data" in result.stderr
    evaluation = json.loads(result.stdout)["evaluation"]
    residuals = [
        float(row["prediction"]) - float(row["price"])
        for row in parse_csv_rows(get_stdout("predict", model_path, HOUSES))
    ]
    assert evaluation["mae"] == pytest.approx(sum(map(abs, residuals)) / len(residuals))


@pytest.mark.parametrize("algo", ["id3", "c45", "cart"])
@pytest.mark.parametrize("class_count", [2, 5])
def test_report_warns_of_split_on_leak(algo, class_count):
    rows = (f"{'abc'[i % 3]},{i % class_count * 9},{i % class_count}\n" for i in range(300))
    report = get_stdout(
        "tree", "--algo", algo, "--max-depth", 1, stdin="plan,refund,y\n" + "".join(rows)
    )
    assert "splits on refund, which looks like a leak" in report


@pytest.mark.skipif(bool(INTERPRETED_REASON), reason="takes minutes without the compiled engine")
@pytest.mark.parametrize(
    ("repeat_count", "options"),
    [(1, ["--algo", "cart", "--no-prune", "--min-leaf", 1]), (30, ["--algo", "c45"])],
)
def test_tree_of_depth_3000_fits_prints_saves_and_predicts(tmp_path, repeat_count, options):
    table = "x,y\n" + "".join(f"{i}.5,{'ab'[i % 2]}\n" * repeat_count for i in range(3001))
    model_path = tmp_path / "deep.json"
    assert "depth 3,000" in get_stdout(
        "tree", *options, "--folds", 0, "--save", model_path, stdin=table
    )
    assert all(
        row["prediction"] == row["y"]
        for row in parse_csv_rows(get_stdout("predict", model_path, stdin=table))
    )
