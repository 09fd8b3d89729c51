"""Assemble the `cupy` and `cupyx` module trees, once: callers keep their members by identity."""

from __future__ import annotations

import functools
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import (
    extras,
    functions,
    kernel,
    kernel_build,
    memory,
    methods,
    state,
    streams,
)
from s2sad.testing.fake_cupy.array import FakeArray
from s2sad.testing.fake_cupy.names import TABLE
from s2sad.testing.fake_cupy.ufuncs import Ufunc


class NamespacedArray(FakeArray):
    """An array that names its library by the standard protocol, which CuPy's does not."""

    __slots__ = ()

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        return module_tree()["cupy"]


def with_namespace(array: FakeArray) -> NamespacedArray:
    """A view whose results, too, have `__array_namespace__`."""
    view = NamespacedArray(array.shape, array.dtype, array.data, array.strides)
    view.base = array if array.base is None else array.base
    return view


def get_array_module(*args: Any) -> ModuleType:
    return module_tree()["cupy"] if any(isinstance(a, FakeArray) for a in args) else np


@functools.cache
def module_tree() -> dict[str, ModuleType]:
    members = _surveyed_members() | _runtime_members() | extras.members()
    methods.install(members)
    modules: dict[str, ModuleType] = {}
    for path, member in members.items():
        home, _, name = path.rpartition(".")
        setattr(_module(home, modules), name, member)
    return modules


def _module(path: str, modules: dict[str, ModuleType]) -> ModuleType:
    if path not in modules:
        modules[path] = module = ModuleType(path)
        module.__spec__ = ModuleSpec(path, None, is_package=True)
        module.__path__ = []  # so that importing a missing submodule never finds real CuPy's
        parent, _, name = path.rpartition(".")
        if parent:
            setattr(_module(parent, modules), name, module)
    return modules[path]


def _surveyed_members() -> dict[str, Any]:
    members = {f"cupy.{name}": vars(np)[name] for name in TABLE["from_numpy"] if name in vars(np)}
    members |= {path: functions.build(path, text) for path, text in TABLE["functions"].items()}
    members |= {path: Ufunc(path, types) for path, types in TABLE["ufuncs"].items()}
    return members | {path: members[original] for path, original in TABLE["aliases"].items()}


def _runtime_members() -> dict[str, Any]:
    return {
        "cupy.__version__": TABLE["version"],
        "cupy.ndarray": FakeArray,
        "cupy.ufunc": Ufunc,
        "cupy.ElementwiseKernel": kernel.ElementwiseKernel,
        "cupy.cuda.compiler.CompileException": kernel_build.CompileException,
        "cupy.get_array_module": get_array_module,
        "cupy.linalg.LinAlgError": np.linalg.LinAlgError,
        "cupy.cuda.Device": streams.Device,
        "cupy.cuda.Event": streams.Event,
        "cupy.cuda.Memory": memory.Memory,
        "cupy.cuda.MemoryPointer": memory.MemoryPointer,
        "cupy.cuda.Stream": streams.Stream,
        "cupy.cuda.alloc": memory.alloc,
        "cupy.cuda.get_current_stream": streams.get_current_stream,
        "cupy.cuda.get_device_id": streams.current_device,
        "cupy.cuda.is_available": lambda: True,
        "cupy.cuda.runtime.CUDARuntimeError": streams.CUDARuntimeError,
        "cupy.cuda.runtime.deviceSynchronize": lambda: streams.Device().synchronize(),
        "cupy.cuda.runtime.getDevice": streams.current_device,
        "cupy.cuda.runtime.getDeviceCount": lambda: streams.DEVICE_COUNT,
        "cupy.cuda.runtime.is_hip": False,
        "cupy.cuda.runtime.setDevice": lambda device: streams.Device(device).use(),
        "cupyx.errstate": state.errstate,
    }
