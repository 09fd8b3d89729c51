"""Run a sample that is spelled in NumPy on another array library."""

import contextlib
import importlib
import shutil
import sys
import types
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.testing import allow_host, fake_device
from s2sad_rules.table import registry


@dataclass
class Backend:
    xp: Any
    packages: dict  # the library's own name for each package that it mirrors
    placement: dict

    def upload(self, value):
        if not isinstance(value, np.ndarray):
            return value
        array = self.xp.asarray(value.copy("K"))  # placed at once, it may get the device's dtype
        return self.xp.asarray(array, **self.placement)

    def download(self, value):
        if isinstance(value, np.ndarray | np.generic) or not hasattr(value, "device"):
            return value
        if hasattr(value, "get"):
            with allow_host():
                return value.get()
        writable = self.xp.asarray(value, copy=True)  # NumPy 2.0 can export no other
        return np.from_dlpack(writable.to_device(self.xp.Device("CPU_DEVICE")))

    def translated(self, function):
        """The function with this library's modules, functions and arrays in place of NumPy's."""
        scope = dict(function.__globals__)
        pending = [function]
        seen = set()

        def twin(value):
            if isinstance(value, types.FunctionType) and value.__globals__ is function.__globals__:
                pending.append(value)
                return rebuilt(value)
            return self._twin(value)

        def rebuilt(original):
            cells = tuple(types.CellType(twin(c.cell_contents)) for c in original.__closure__ or ())
            defaults = tuple(map(twin, original.__defaults__ or ()))
            return types.FunctionType(original.__code__, scope, None, defaults, cells)

        result = rebuilt(function)
        while pending:
            for name in _names_in(pending.pop().__code__) & scope.keys() - seen:
                seen.add(name)
                scope[name] = twin(scope[name])
        return result

    def _twin(self, value):
        is_module = isinstance(value, types.ModuleType)
        package, *path = (value.__name__ if is_module else registry.name_of(value) or "").split(".")
        if package not in self.packages:
            return self.upload(value)
        found = importlib.import_module(self.packages[package])
        for name in path:
            found = getattr(found, name, None) or sys.modules.get(f"{found.__name__}.{name}")
            if found is None:
                return value
        return found


def _names_in(code):
    inner = (_names_in(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return set(code.co_names).union(*inner)


_CUPY_PACKAGES = {"numpy": "cupy", "scipy": "cupyx.scipy"}


@contextlib.contextmanager
def _fake(mode):
    """Device 1, so that an array made on the default device by mistake is an error."""
    with fake_device(mode) as cupy, cupy.cuda.Device(1):
        yield Backend(cupy, _CUPY_PACKAGES, {})


@contextlib.contextmanager
def _gpu():
    yield Backend(importlib.import_module("cupy"), _CUPY_PACKAGES, {})


@contextlib.contextmanager
def standard():
    strict = importlib.import_module("array_api_strict")
    yield Backend(strict, {"numpy": strict.__name__}, {})


def _has_gpu():
    if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi")):
        return False
    return importlib.util.find_spec("cupy") and importlib.import_module("cupy").is_available()


DEVICES = {"cuda": lambda: _fake("cuda"), "hip": lambda: _fake("hip")}
if _has_gpu():
    DEVICES["gpu"] = _gpu
