"""The stored table of real CuPy's names, and the host functions that compute for them."""

from __future__ import annotations

import functools
import importlib
import inspect
import json
from importlib import resources
from typing import Any

TABLE: dict[str, Any] = json.loads(resources.files(__package__).joinpath("names.json").read_text())


@functools.cache
def signature(parameters: str) -> inspect.Signature:
    return inspect.signature(eval(f"lambda {parameters}: None"))


@functools.cache
def host_twin(path: str) -> Any:
    """NumPy's or SciPy's function for a CuPy path. SciPy is imported only when it is needed."""
    module, _, name = path.removeprefix("cupyx.").replace("cupy", "numpy", 1).rpartition(".")
    found = getattr(importlib.import_module(module), name, None)
    if found is None:
        raise NotImplementedError(f"the fake device does not model {path}")
    return found
