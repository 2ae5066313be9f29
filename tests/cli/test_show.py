"""End-to-end tests of `show`."""

import sqlite3

import pytest

from tests.commands import WEATHER, get_stdout, run_command

TREE_ARGUMENTS = ["tree", WEATHER, "--algo", "c45"]


@pytest.fixture(scope="module")
def model_json():
    return get_stdout(*TREE_ARGUMENTS, "--format", "json")


@pytest.mark.parametrize("output_format", ["text", "json", "rules", "dot", "sql", "python"])
def test_show_output_equals_tree_output(model_json, output_format):
    assert get_stdout("show", "-", "--format", output_format, stdin=model_json) == get_stdout(
        *TREE_ARGUMENTS, "--format", output_format
    )


def test_sql_reads_named_table_and_can_define_view(model_json, tmp_path):
    (tmp_path / "m.json").write_text(model_json, "utf-8")
    query = get_stdout("show", tmp_path / "m.json", "--format", "sql", "--table", "main.days")
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE days AS SELECT 'sunny' outlook, 'high' humidity, 'weak' wind")
    database.execute(f"CREATE VIEW scored AS {query}")
    assert database.execute("SELECT prediction FROM scored").fetchall() == [("no",)]
    database.close()


def test_show_rejects_csv_with_one_error_line():
    result = run_command("show", WEATHER)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "is not a splitscore model" in result.stderr
