import json
import subprocess
import sys
from pathlib import Path

import pytest

from benches import chart, sweep
from benches.method import Result

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the race reads /proc")


def run(*words):
    """In a new process: forking one that has used OpenMP, as this one may have, can hang."""
    root = Path(__file__).resolve().parents[2]
    command = [sys.executable, "-m", *words]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout


def test_race_to_chart(tmp_path):
    file = tmp_path / "race.json"
    table = run("benches.race", "tiny", "raw32", "--small", "--peers", "newton-cg", "--json", file)
    race = json.loads(file.read_text())
    tiny = race["results"][0]
    assert "| tiny, small |" in table
    assert (tiny["sound"], list(tiny["verdicts"])) == (True, ["newton-cg"])
    (bar,) = chart.draw(race).axes[0].patches
    assert bar.get_width() == tiny["peer_seconds"] / tiny["seconds"]


def test_sweep_runs_the_matching_cells():
    table = run("benches.sweep", "--small", "Fortran", "polars")
    assert "Geometric mean of 2 cells" in table
    assert "| table Polars |" in table


def test_summary_counts_lower_bounds():
    results = [
        Result("a", "a", seconds=1, peer="x", peer_seconds=1),
        Result("b", "b", seconds=1, peer_seconds=16),
        Result("c", "c", error="broken"),
    ]
    expected = "Geometric mean of 2 cells: 4.0x, with 1 counted at a lower bound. Under 2x: 1."
    assert sweep.summary(results) == expected
