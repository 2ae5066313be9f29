"""`predict` returns every data row with its input values, on stdout or in a file."""

import csv
import io
import random
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.commands import get_stdout, run_command

TRAINING_CSV = "x,y\n" + "".join(f"{i // 10},{'lh'[i > 49]}\n" for i in range(100))


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.json"
    get_stdout("tree", "--algo", "cart", "--save", path, stdin=TRAINING_CSV)
    return path


@pytest.mark.parametrize("seed", range(10))
def test_rows_like_totals_or_units_are_returned(model_path, seed):
    rng = random.Random(seed)
    rows = [[rng.choice(["a", "b, c", "007"]), str(rng.randrange(9))] for _ in range(12)]
    total = str(sum(int(x) for _, x in rows))
    rows.insert(rng.choice([0, 5, 12]), [rng.choice(["Total", "Average", ""]), total])
    rows = [
        ["name", "x"],
        rng.choice([["", "kg"], ["Who?", "How many?"]]),
        *rows,
        ["Source: us", ""],
    ]
    csv.writer(text := io.StringIO()).writerows(rows)
    output = get_stdout("predict", model_path, stdin=text.getvalue())
    assert [row[:-1] for row in csv.reader(io.StringIO(output))] == rows


def test_parquet_values_pass_through(model_path, tmp_path):
    table = pa.table(
        {
            "x": [1, 2**60 + 1],
            "ratio": pa.array([0.1, None], pa.float32()),
            "amount": [Decimal("1.10"), None],
            "at": pa.array([0, None], pa.timestamp("ms", "+09:00")),
            "day": pa.array([2**31 - 1, 1], pa.date32()),
        }
    )
    pq.write_table(table, source := tmp_path / "in.parquet")
    assert get_stdout("predict", model_path, source).splitlines()[1:] == [
        "1,0.1,1.10,1970-01-01 09:00:00+0900,infinity,l",
        f"{2**60 + 1},,,,1970-01-02,h",
    ]
    output = tmp_path / "out.parquet"
    assert get_stdout("predict", model_path, source, "--probabilities", "-o", output) == ""
    assert pq.read_table(output).select(table.column_names).equals(table)
    assert pq.read_table(output)["p_h"].type == pa.float64()


def test_int96_timestamps_keep_range_and_precision(model_path, tmp_path):
    columns = {"x": [1], "end": [datetime(9999, 12, 31)], "at": pa.array([1], pa.timestamp("ns"))}
    pq.write_table(pa.table(columns), path := tmp_path / "a", use_deprecated_int96_timestamps=True)
    expected = "1,9999-12-31,1970-01-01 00:00:00.000000001,l"
    assert get_stdout("predict", model_path, path).splitlines()[1] == expected


def test_output_file_is_whole_or_unchanged(model_path, tmp_path):
    get_stdout("predict", model_path, "-o", output := tmp_path / "out.csv", stdin="x\n1\n")
    assert (
        run_command("predict", model_path, "-o", output, stdin="x,z\n1,2\n3,4,5\n").returncode == 1
    )
    assert run_command("predict", model_path, output, "-o", output).returncode == 2
    assert run_command("predict", model_path, output, "-o", tmp_path / "a.xlsx").returncode == 2
    assert output.read_text() == "x,prediction\n1,l\n"
    assert list(tmp_path.iterdir()) == [output]
