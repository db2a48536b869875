"""How many threads a fit takes."""

from types import SimpleNamespace

import pytest

from fastlogreg.kernels import threads


@pytest.fixture
def machine(monkeypatch):
    """`machine((threading layer, threads), ...)` pretends to 8 cores and those BLAS builds."""

    def pretend(*builds):
        loaded = [SimpleNamespace(threading_layer=layer, num_threads=n) for layer, n in builds]
        process = threads._Process()
        process.cores, process.blas = 8, SimpleNamespace(lib_controllers=loaded)
        monkeypatch.setattr(threads, "_process", process)

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return pretend


@pytest.mark.parametrize(
    ("builds", "expected"),
    [
        ([("pthreads", 16)], 8),
        ([("pthreads", 8), ("openmp", 3)], 3),
        ([("pthreads", 1)], 1),
        ([("pthreads", 6), ("disabled", 1)], 6),
        ([("sequential", 1)], 8),
        ([], 8),
    ],
)
def test_a_blas_limit_counts_unless_it_was_built_without_threads(machine, builds, expected):
    machine(*builds)
    assert threads.thread_count() == expected


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 4), (-1, 4), (-2, 3), (-9, 1), (7, 7)])
def test_n_jobs_within_the_openmp_limit(machine, monkeypatch, n_jobs, expected):
    machine()
    monkeypatch.setenv("OMP_NUM_THREADS", "4,2")
    with threads.use_threads(n_jobs):
        assert threads.thread_count() == expected
