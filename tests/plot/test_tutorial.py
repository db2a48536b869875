import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_script_remakes_what_the_tutorial_shows(tmp_path):
    command = [sys.executable, ROOT / "docs" / "make_tutorial.py", "--output", tmp_path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    descent, optimum, batch, stochastic, agrees = printed.splitlines()
    assert [descent, optimum, agrees] == re.findall(r"^print\(.*\)  # (.*)", page, re.M)
    passes = [round(float(line.split()[1])) for line in (batch, stochastic)]
    assert "batch descent {} passes and SGD {};".format(*passes) in page
    for name in "two_features.csv", "exams.csv":
        assert (tmp_path / "data" / name).read_text() == (ROOT / "data" / name).read_text()
    pictures = {file.name for file in (tmp_path / "docs").iterdir()}
    assert pictures == {file.name for file in (ROOT / "docs").glob("tutorial_*.png")}
