import os
import shutil
import subprocess
import sys

import pytest

COLUMN_NAMES = ["churned", "monthly charge", "cost $(true) *", "it's", 'say "a,b"!']
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bash 4.4 or later")


@pytest.fixture
def run_shell(tmp_path):
    header = ",".join('"' + name.replace('"', '""') + '"' for name in [*COLUMN_NAMES, "m\x1b[2J"])
    (tmp_path / "my data.csv").write_text(f"{header}\n1,2,3,4,5,6\n")
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    environment = os.environ | {"PATH": path, "HOME": str(tmp_path)}

    def run_program(*command):
        result = subprocess.run(command, capture_output=True, cwd=tmp_path, env=environment)
        assert not result.stderr
        return result.stdout.decode().splitlines()

    return run_program


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["ra"], ["rank"]),
        (["tree", "--max-d"], ["--max-depth"]),
        (["tree", "--algo", "c"], ["c45", "cart"]),
        (["rank", r"my\ data.csv", "--target", ""], COLUMN_NAMES),
        (["rank", r"~/my\ data.csv", "--target", "=", "M"], ["monthly charge"]),
        (["rank", "'my data.csv'", "-t", "'"], COLUMN_NAMES),
        (["rank", "'my data.csv'", "-t", '"'], COLUMN_NAMES),
        (["tree", "'my data.csv'", "--exclude", "churned,m"], ["churned,monthly charge"]),
        (["rank", "absent.csv", "-t", ""], []),
    ],
)
def test_bash_completions_evaluate_to_column_names(run_shell, words, expected):
    script = """
        eval "$(_SPLITSCORE_COMPLETE=bash_source splitscore)"
        COMP_WORDS=(splitscore "${@:2}") COMP_CWORD=$(($# - 1))
        _splitscore_completion splitscore
        for word in "${COMPREPLY[@]}"; do eval "printf '%s\\n' $1$word$1"; done
    """
    open_quote = words[-1] if words[-1] in ("'", '"') else ""
    assert run_shell("bash", "-c", script, "bash", open_quote, *words) == expected


@pytest.mark.skipif(not shutil.which("fish"), reason="needs fish")
def test_fish_completes_list_option(run_shell):
    script = "_SPLITSCORE_COMPLETE=fish_source splitscore | source; complete -C $argv[1]"
    line = r"splitscore rank my\ data.csv --exclude=churned,m"
    assert run_shell("fish", "--no-config", "-c", script, line) == [
        "--exclude=churned,monthly charge"
    ]


def test_zsh_keeps_option_prefix_before_equals_sign(run_shell):
    line = ["COMP_WORDS=splitscore tree --algo=i", "COMP_CWORD=2"]
    response = run_shell("env", *line, "_SPLITSCORE_COMPLETE=zsh_complete", "splitscore")
    assert response == ["plain", "--algo=id3", "_"]
