"""`predict` and `--test` on files that differ from the training table."""

import json

import pytest

from tests.commands import get_stdout, run_command

# The tree splits on a, with proxy as its surrogate, and does not use b.
TRAINING_CSV = "a,proxy,b,y\n" + "".join(
    f"{i // 20 * 10},{'pq'[i > 57]},{'uv'[i % 2]},{'lh'[i > 59]}\n" for i in range(100)
)


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.json"
    get_stdout("tree", "--algo", "cart", "--save", path, stdin=TRAINING_CSV)
    return path


@pytest.mark.parametrize(
    ("table", "row_count", "expected_note"),
    [
        ("a,proxy,b\n5,p,u\n,,\n40,q,v\n", 3, ""),
        (
            "a,proxy,b\n5,p,u\n,,\n40,q,v\n,,\n,,\n",
            3,
            "Note: Skipped 2 rows of empty fields (lines 5-6).",
        ),
        (
            "a,proxy,b,c,d\n5,p,u,,\n,,,,\n40,q,v,,\n",
            2,
            "Note: Skipped 1 row of empty fields (line 3).",
        ),
    ],
)
def test_predict_keeps_or_reports_all_missing_rows(model_path, table, row_count, expected_note):
    result = run_command("predict", model_path, stdin=table)
    assert (len(result.stdout.splitlines()) - 1, result.stderr.strip()) == (
        row_count,
        expected_note,
    )


def test_predict_reads_blank_line_as_row_in_single_column_file(model_path):
    assert len(get_stdout("predict", model_path, stdin="a\n5\n\n40\n\n").splitlines()) == 4
    assert get_stdout("predict", model_path, stdin="a\n") == "a,prediction\n"


def test_predict_requires_only_primary_split_columns(model_path, tmp_path):
    result = run_command("predict", model_path, stdin="a\n5\n40\n")
    assert result.stdout.split() == ["a,prediction", "5,l", "40,h"]
    assert "'proxy'" in result.stderr
    assert "no column 'a'" in run_command("predict", model_path, stdin="proxy\np\n").stderr
    (test_path := tmp_path / "test.csv").write_text("a,y\n5,l\n40,l\n")
    tree = json.loads(
        get_stdout("tree", "--test", test_path, "--format", "json", stdin=TRAINING_CSV)
    )
    assert tree["evaluation"]["accuracy"] == 0.5


def test_relative_weights_are_scaled_in_test_file(tmp_path):
    (table := tmp_path / "table.csv").write_text("x,w,y\n" + "a,500,no\nb,900,yes\n" * 60)
    tree = json.loads(
        get_stdout("tree", table, "--weight", "w", "--test", table, "--format", "json")
    )
    assert tree["evaluation"]["rows"] == pytest.approx(120)


def test_predict_accepts_shared_options(model_path):
    result = run_command(
        "predict", model_path, "-t", "y", "--as-typed", stdin="a,proxy\n5,p\nlots,q\n"
    )
    assert result.stdout.split()[1:] == ["5,p,l", "lots,q,h"]
    assert "lots" in result.stderr
    assert "--categorical" not in result.stderr
    assert (
        run_command(
            "predict", model_path, "--day-first", "--month-first", stdin=TRAINING_CSV
        ).returncode
        == 2
    )
