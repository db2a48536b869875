"""Fits and predictions on PyTorch and CuPy arrays. Those that need a GPU skip without one."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlogreg import LogisticRegression, LogisticRegressionCV
from fastlogreg.estimators.inputs import training_set
from fastlogreg.sources import device
from fastlogreg.sources.device import DeviceSource, to_host
from tests.sources.kinds import assert_same_fit, make_data, to_device


@pytest.fixture(params=["kernels", "cpu", "cuda", "cupy"])
def library(request, monkeypatch):
    """A tensor on the CPU goes to the compiled kernels, but under "cpu" it takes a GPU's way."""
    if request.param == "cpu":
        monkeypatch.setattr(device.arrays, "_HOST", None)
    return request.param.replace("kernels", "cpu")


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_results_and_predictions_follow_x(library, dtype, n_classes):
    X, y, _, weights, offsets = make_data(3000, n_classes, extras=True)
    given = [to_device(library, a, t) for a, t in ((X, dtype), (y + 3, "i8"), (weights, "f8"))]
    found = LogisticRegression().fit(*given, offset=offsets)
    expected = LogisticRegression().fit(X, y + 3, weights, offsets)
    assert_same_fit(found, expected)
    for result in found.coef_, found.intercept_:
        assert (result.dtype, result.device) == (given[0].dtype, given[0].device)
    for method in "predict_proba", "predict_log_proba", "decision_function":
        result = getattr(found, method)(given[0], offsets)
        assert (result.dtype, result.device) == (given[0].dtype, given[0].device)
        assert_allclose(to_host(result), getattr(found, method)(X, offsets), rtol=1e-6, atol=1e-9)
    predicted = pickle.loads(pickle.dumps(found)).predict(given[0])
    assert (predicted.dtype, predicted.device) == (given[1].dtype, given[1].device)
    assert_array_equal(to_host(predicted), found.predict(X))
    assert found.score(*given) == found.score(X, y + 3, weights)
    assert found.set_params(warm_start=True).fit(*given, offset=offsets).n_iter_ <= 2


def test_text_labels_stay_on_the_host(library):
    X, y, *_ = make_data()
    labels = np.array(["no", "yes"])[y]
    model = LogisticRegression().fit(to_device(library, X), labels)
    assert_array_equal(model.predict(to_device(library, X)), model.predict(X))
    assert model.classes_.tolist() == ["no", "yes"]


def test_x_is_read_where_it_lives(library):
    X, y, *_ = make_data()
    X = to_device(library, X)
    source = training_set(X, y).source
    if device.needs_device(X):
        assert isinstance(source, DeviceSource)
    else:
        assert source.table.dense.ctypes.data == X.data_ptr()
        assert type(LogisticRegressionCV(Cs=2, cv=2).fit(X, y).coef_) is type(X)


def test_half_precision_and_gradients(library):
    torch = pytest.importorskip("torch")
    X, y, *_ = make_data()
    tensor = torch.as_tensor(to_device(library, X)).to(torch.bfloat16).requires_grad_()
    assert_same_fit(LogisticRegression().fit(tensor, y), LogisticRegression().fit(X, y))
    with pytest.raises(ValueError, match="Sparse tensors"):
        LogisticRegression().fit(tensor.detach().to_sparse(), y)


def test_a_bad_cell_is_named_at_prediction(library):
    X, y, *_ = make_data()
    model = LogisticRegression().fit(X, y)
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 2"):
        model.predict(to_device(library, X))
