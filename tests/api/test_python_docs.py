import re
from pathlib import Path

import pytest


@pytest.mark.filterwarnings("error")
def test_python_docs_examples_run(capsys):
    examples = re.findall(r"```python\n(.*?)```", Path("docs/python.md").read_text("utf-8"), re.S)
    exec("\n".join(examples), {})
    assert "tree for churned" in capsys.readouterr().out
