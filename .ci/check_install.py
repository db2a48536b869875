"""Use an installed fastlogreg: python check_install.py flights.csv [--all-extras]"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn import linear_model

import fastlogreg

flights, *all_extras = sys.argv[1:]
package = Path(fastlogreg.__file__).resolve().parent
assert package.is_relative_to(Path(sys.prefix).resolve()), f"{package} is not the installed copy"
assert (package / "py.typed").exists()

table = np.genfromtxt(flights, delimiter=",", names=True, usecols=["hour", "distance", "late"])
X, y = np.column_stack([table["hour"], table["distance"]]), table["late"]
expected = linear_model.LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, y)
model = fastlogreg.LogisticRegression(C=np.inf).fit(X, y)
assert model.converged_
np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)

program, formula = Path(sys.executable).with_name("fastlogreg"), "late ~ hour + distance"
command = [program, "fit", flights, "--formula", formula, "--json"]
done = subprocess.run(command, capture_output=True, text=True)
if all_extras:
    import dask.array as da

    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout)["coef"]["hour"], expected.coef_[0, 0])
    np.testing.assert_allclose(model.fit(da.from_array(X), y).coef_, expected.coef_, rtol=1e-3)
    assert fastlogreg.plot.__all__
else:
    assert done.returncode != 0
    assert "pip install" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
print(f"fastlogreg {fastlogreg.__version__} fits the flights on Python {sys.version.split()[0]}.")
