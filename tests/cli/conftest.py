import json

import numpy as np
import pandas as pd
import pytest

from fastlogreg.cli import main


def _exact(cell):
    return float(cell or "nan")


class Shell:
    """Runs commands in this process, in a scratch folder."""

    def __init__(self, capture):
        self._capture = capture

    def run(self, *arguments):
        status = main([str(argument) for argument in arguments])
        self.out, self.err = self._capture.readouterr()
        return status

    def ok(self, *arguments):
        assert self.run(*arguments) == 0, self.err
        return self.out

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--json"))

    def error(self, *arguments):
        assert self.run(*arguments) != 0
        assert self.err.startswith("fastlogreg: error: ")
        assert self.err.count("\n") == 1
        return self.err

    def predict(self, *arguments):
        self.report = self.json("predict", *arguments, "--output", "out.csv")
        return pd.read_csv("out.csv", converters={"probability": _exact}, dtype={"prediction": str})


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)


@pytest.fixture
def data(shell):
    """A table, which is also in t.csv."""
    rng, n = np.random.default_rng(0), 400
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "pay": rng.lognormal(10, 0.5, n),
            "city": rng.choice(["Oslo", "Pisa", "Rome"], n),
        }
    )
    odds = 0.05 * (table["age"] - 50) + (table["city"] == "Rome") - table["pay"] / 4e4
    table["y"] = np.where(rng.logistic(size=n) < odds, "yes", "no")
    table.to_csv("t.csv", index=False)
    return table
