"""Rows in a CuPy or PyTorch array, computed where they live. Only sums come back to the host."""

from .arrays import is_device_array, namespace, needs_device, to_host
from .source import DeviceSource, class_logs
from .table import DeviceTable

__all__ = [
    "DeviceSource",
    "DeviceTable",
    "class_logs",
    "is_device_array",
    "namespace",
    "needs_device",
    "to_host",
]
