"""Threads, processes and interrupts change no bit of a fit, and no setting of the caller's."""

import multiprocessing
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

from fastlogreg import LogisticRegression
from tests.estimators.samples import sample, weights_of, words

# Each is large enough to be cut into pieces for the threads.
PROBLEMS = {
    "tall": (lambda: sample(60_000, 20), {}),
    "under 64 coefficients": (lambda: sample(10_000, 62), {}),
    "many columns": (lambda: sample(4_000, 300), {}),
    "softmax with L1": (lambda: sample(10_000, 30, 4), {"C": 0.1, "l1_ratio": 1.0}),
    "sparse": (lambda: words(10_000, 20_000, 30), {}),
}


def blas_settings():
    return {library["filepath"]: library["num_threads"] for library in threadpool_info()}


def bits(problem, n_jobs=None):
    X, y, settings = problem
    model = LogisticRegression(n_jobs=n_jobs, **settings).fit(X, y)
    return weights_of(model).tobytes() + model.predict_proba(X).tobytes()


@pytest.fixture(scope="module", params=PROBLEMS)
def problem(request):
    make, settings = PROBLEMS[request.param]
    return *make(), settings


@pytest.fixture(scope="module")
def alone(problem):
    return bits(problem)


@pytest.mark.parametrize("n_threads", [1, 2, 7])
def test_any_number_of_threads(problem, alone, n_threads):
    with threadpool_limits(min(n_threads, 3), "blas"):
        before = blas_settings()
        assert bits(problem, n_threads) == alone
        assert blas_settings() == before


def test_the_callers_limits_still_work_after_a_fit():
    with threadpool_limits(2, "blas"):
        LogisticRegression().fit(*sample(4_000, 300))
        with threadpool_limits(1, "blas"):
            blas = [each for each in threadpool_info() if each["user_api"] == "blas"]
            assert {each["num_threads"] for each in blas} == {1}


def test_eight_fits_at_once(problem, alone):
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(8) as pool:
        before = blas_settings()
        assert set(pool.map(bits, [problem] * 8)) == {alone}
        assert blas_settings() == before


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_forked_child(problem, alone):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(bits, (problem, 2)).get(timeout=300) == alone


def test_a_parallel_grid_search(problem):
    X, y, settings = problem

    def score(n_jobs):
        search = GridSearchCV(
            LogisticRegression(**settings),
            {"C": [0.1]},
            scoring=lambda model, X, y: weights_of(model)[0].sum(),
            cv=2,
            refit=False,
            n_jobs=n_jobs,
            error_score="raise",
        )
        return search.fit(X, y).best_score_

    assert score(2) == score(1)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no processor-time alarm")
@pytest.mark.parametrize("delay", [0.1, 0.7])
def test_ctrl_c(delay):
    """Both the alarm and the limit count processor time, which a busy machine does not stretch."""
    rng, n_jobs = np.random.default_rng(0), 2
    X, y = rng.integers(256, size=(40_000, 800), dtype=np.uint8), rng.integers(40, size=40_000)
    small = *sample(20_000, 30, 3), {}
    expected, before = bits(small), blas_settings()
    handler = signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        began = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, delay)
        with pytest.raises(KeyboardInterrupt):
            LogisticRegression(n_jobs=n_jobs).fit(X, y)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    time.sleep(0.3)  # threads that were not told to stop would work on
    assert (time.process_time() - began - delay) / n_jobs < 1
    assert blas_settings() == before
    assert bits(small) == expected
