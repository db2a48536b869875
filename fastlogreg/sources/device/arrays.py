"""Recognising CuPy and PyTorch arrays, and bringing them to the host."""

import sys
from typing import Any

import numpy as np

from ...extras import require

_HOST = "cpu"


def is_device_array(data: Any) -> bool:
    if type(data) is np.ndarray:
        return False
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    return isinstance(data, (getattr(torch, "Tensor", ()), getattr(cupy, "ndarray", ())))


def needs_device(data: Any) -> bool:
    """False also for a tensor in the host's memory, which the compiled kernels read in place."""
    return is_device_array(data) and str(data.device) != _HOST


def namespace(array: Any) -> tuple[Any, Any]:
    """The array's library, as the array API spells it, and its device."""
    compat = require("array_api_compat", "device")
    return compat.array_namespace(array), compat.device(array)


def plain(array: Any) -> Any:
    """Without the history that PyTorch keeps for gradients."""
    if str(getattr(array, "layout", "torch.strided")) != "torch.strided":
        raise ValueError("Sparse tensors are not supported. Pass a SciPy sparse matrix.")
    return array.detach() if hasattr(array, "detach") else array


def to_host(data: Any) -> Any:
    """A device array as a NumPy array, which is a view if it can be. Anything else as it is."""
    if not is_device_array(data):
        return data
    compat, array = require("array_api_compat", "device"), plain(data)
    xp = compat.array_namespace(array)
    if xp.isdtype(array.dtype, "real floating") and array.itemsize < 4:  # NumPy has no bfloat16
        array = xp.astype(array, xp.float32)
    return np.asarray(compat.to_device(array, "cpu"))
