"""Run the command line in a subprocess."""

import os
import subprocess
import sys
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[1]
BASE_COMMAND = [sys.executable, "-m", "splitscore"]
CHURN, HOUSES, TICKETS, WEATHER = (
    str(REPOSITORY_ROOT / "sample_data" / f"{name}.csv")
    for name in ("churn", "houses", "tickets", "weather")
)


def run_command(*arguments, stdin="", **environment):
    return subprocess.run(
        [*BASE_COMMAND, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
        cwd=REPOSITORY_ROOT,
        timeout=300,
    )


def get_stdout(*arguments, **settings):
    result = run_command(*arguments, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout
