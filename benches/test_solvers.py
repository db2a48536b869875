import numpy as np
import pytest
from sklearn import linear_model

import fastlogreg
from benches.workloads import LIBRARIES, table

sides = pytest.mark.parametrize("side", LIBRARIES)


def describe(name, X, storage, options):
    settings = "".join(f", {key}={value}" for key, value in options.items())
    return f"{name}, {X.shape[0]:,} x {X.shape[1]:,} {storage}{settings}"


def sgd_classifier(epochs):
    return linear_model.SGDClassifier(
        "log_loss", penalty=None, fit_intercept=False, max_iter=epochs, tol=None, random_state=0
    )


@pytest.mark.parametrize(
    ("side", "epochs"),
    [(side, 1) for side in (*LIBRARIES, "SGDClassifier")]
    + [("fastlogreg", 5), ("SGDClassifier", 5)],
)
def test_sgd(measure, sized, side, epochs):
    X, y, _ = table(sized(1_000_000), 50)

    def fit():
        if side == "SGDClassifier":
            return sgd_classifier(epochs).fit(X, y).coef_
        return LIBRARIES[side].sgd(X, y, epochs=epochs).coef

    work = describe("sgd", X, "float64", {"epochs": epochs})
    coef = measure(work, fit, {"reference": 50, "SGDClassifier": 6}, slow=side == "reference")
    assert np.isfinite(coef).all()


@sides
def test_tiny_descent(measure, sized, side):
    X, y, _ = table(100, 3)
    options = {"iterations": sized(400_000)}
    result = measure(
        describe("gradient_descent", X, "float64", options),
        lambda: LIBRARIES[side].gradient_descent(X, y, **options),
        {"reference": 20},
        slow=side == "reference",
    )
    assert result.iterations == options["iterations"]


@sides
@pytest.mark.parametrize(
    ("name", "n", "d", "storage", "options"),
    [
        ("gradient_descent", 200_000, 50, "float64", {"iterations": 20}),
        ("newton", 200_000, 50, "float64", {}),
        ("sgd", 200_000, 50, "float64", {"epochs": 1, "batch_size": 32}),
        ("sgd", 30_000, 50, "float64", {"epochs": 1, "replace": True}),
        ("sgd", 30_000, 50, "float64", {"epochs": 1, "rule": "adam"}),
        ("sgd", 30_000, 50, "float64", {"epochs": 1, "rule": "rmsprop"}),
        ("sgd", 30_000, 50, "float64", {"epochs": 1, "rule": "adagrad"}),
        ("sgd", 30_000, 50, "Fortran", {"epochs": 1}),
        ("sgd", 100_000, 10_000, "sparse", {"updates": 3000}),
        ("sgd", 100, 3, "float64", {}),
        ("newton", 100, 3, "float64", {}),
    ],
)
def test_solver(measure, sized, side, name, n, d, storage, options):
    X, y, _ = table(sized(n), d, storage)
    solver = getattr(LIBRARIES[side], name)
    result = measure(describe(name, X, storage, options), lambda: solver(X, y, **options))
    assert result.status != "diverged"


@pytest.mark.parametrize("side", ["fastlogreg", "scikit-learn"])
@pytest.mark.parametrize(("n", "target"), [(1_000_000, 2), (1, 5)])
def test_predict_proba(measure, sized, side, n, target):
    X, y, _ = table(sized(1_000_000), 50)
    library = fastlogreg if side == "fastlogreg" else linear_model
    model, rows = library.LogisticRegression().fit(X[:2000], y[:2000]), X[:n]
    work = describe("predict_proba", rows, "float64", {})
    probabilities = measure(work, lambda: model.predict_proba(rows), {"scikit-learn": target})
    assert probabilities.shape == (len(rows), 2)
