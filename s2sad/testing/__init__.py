"""Tools for testing array code, and its derivatives, on a machine without a GPU."""

from s2sad.testing.fake_cupy.activation import fake_device
from s2sad.testing.fake_cupy.state import DeviceViolation, allow_host, watch_device

__all__ = ["DeviceViolation", "allow_host", "fake_device", "watch_device"]
