"""Runs a CUDA kernel's Python source on host threads, so that its logic is tested without a GPU."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

from fastlogreg.kernels import gpu
from fastlogreg.sources.device import fused, source


class Launch:
    """Memory starts as NaN, so that a read of a cell that nothing wrote spoils the result."""

    def __init__(self, *options):
        self.options = options

    def __getitem__(self, shape):
        n_blocks, n_threads, _ = shape
        return lambda *args: [self.block(b, n_blocks, n_threads, args) for b in range(n_blocks)]

    def block(self, index, n_blocks, n_threads, args):
        barrier = threading.Barrier(n_threads)
        shared, lock = {}, threading.Lock()

        def run(thread):
            declared = []

            def shared_array(size, dtype):
                declared.append(size)
                with lock:
                    return shared.setdefault(len(declared), np.full(size, np.nan))

            cuda = SimpleNamespace(
                threadIdx=SimpleNamespace(x=thread),
                blockIdx=SimpleNamespace(x=index),
                blockDim=SimpleNamespace(x=n_threads),
                gridDim=SimpleNamespace(x=n_blocks),
                shared=SimpleNamespace(array=shared_array),
                local=SimpleNamespace(array=lambda size, dtype: np.full(size, np.nan)),
                syncthreads=barrier.wait,
            )
            try:
                with np.errstate(invalid="ignore"):
                    gpu.pass_function(cuda, *self.options)(*args)
            except threading.BrokenBarrierError:
                pass  # the thread that broke it reports why
            except BaseException:
                barrier.abort()
                raise

        with ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(run, range(n_threads)))


def flat(tensor):
    """Every cell from a tensor's first to its last, as the kernel sees them."""
    if tensor is None:
        return None
    extent = 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.as_strided((extent,), (1,)).numpy()


def emulate(monkeypatch):
    """Send CPU tensors to the fused pass."""
    monkeypatch.setattr(source, "can_fuse", fused.fits_kernel)
    monkeypatch.setattr(fused, "_BLOCKS_PER_PROCESSOR", 1)
    monkeypatch.setattr(fused, "_card", lambda X: nullcontext((0, 2)))
    monkeypatch.setattr(fused, "_address", flat)
    monkeypatch.setattr(gpu, "compiled_pass", lambda dtype, *options: Launch(*options))
