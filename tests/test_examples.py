"""The manual's code runs. Each script checks its own answer."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted((ROOT / "docs" / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_example(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-2000:]
    for picture in re.findall(r"Saves (\w+\.png)", script.read_text(encoding="utf-8")):
        assert (tmp_path / picture).stat().st_size > 10_000


@pytest.mark.parametrize("page", ["README.md", "docs/index.md"])
def test_first_pages(page):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["w"].shape[1:] == (3,)
