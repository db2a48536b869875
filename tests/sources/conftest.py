"""Fixtures for tests on a Dask cluster."""

import pytest


@pytest.fixture(scope="session")
def two_workers():
    """A client of two worker processes on loopback. It is not Dask's default scheduler."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    patient = {"distributed.deploy.lost-worker-timeout": "1h"}  # a busy machine restarts one slowly
    with (
        pytest.importorskip("dask").config.set(patient),
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(two_workers):
    """That client, as the scheduler for one test."""
    # By name: a nanny pickles Dask's settings to restart its worker, and a client cannot be.
    with pytest.importorskip("dask").config.set(scheduler="distributed"), two_workers.as_current():
        yield two_workers
