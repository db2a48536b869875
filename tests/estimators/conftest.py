import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """The judge's many small products crawl when BLAS threads share cores with other work.

    Fits follow this limit unless given `n_jobs`; test_running.py shows that it changes no bit.
    """
    with threadpool_limits(1, "blas"):
        yield
