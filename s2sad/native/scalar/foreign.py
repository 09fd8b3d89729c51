"""SciPy's special functions of real numbers, which kernels call where Cython modules would."""

from __future__ import annotations

import ctypes
import functools
import importlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad.native.scalar.terms import FLOAT64, DType

PREFIX = "scipy.special."
_ALSO_NAMED = {"digamma": "psi"}
_PARAMETERS = {"double": FLOAT64, "long": np.dtype("l"), "Py_ssize_t": np.dtype(np.intp)}
_SIGNATURE = re.compile(r"double \((.*), int __pyx_skip_dispatch\)")
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Foreign(NamedTuple):
    """It gives a double, and takes one `int` more than its `parameters`."""

    op: str  # as terms and C know it
    parameters: tuple[DType, ...]
    address: int


FOUND: dict[str, Foreign] = {}  # by `op`


def find(name: str, operands: Sequence[Any]) -> Foreign | None:
    """The one that the ufunc of this name runs for these dtypes, or classes of Python's numbers."""
    short = name.removeprefix(PREFIX)
    ufunc = short != name and getattr(importlib.import_module("scipy.special"), short, None)
    if not isinstance(ufunc, np.ufunc) or (ufunc.nin, ufunc.nout) != (len(operands), 1):
        return None
    *parameters, result = ufunc.resolve_dtypes((*operands, None))
    # Given floats for integers, some warn, for which they would need the interpreter.
    truncates = all(x == FLOAT64 for x in parameters) and any(
        re.search("[lpq]", types) for types in ufunc.types
    )
    if result != FLOAT64 or truncates:
        return None
    return _exported(_ALSO_NAMED.get(short, short), tuple(parameters))


@functools.cache
def _exported(name: str, parameters: tuple[DType, ...]) -> Foreign | None:
    for key, capsule in importlib.import_module(f"{PREFIX}cython_special").__pyx_capi__.items():
        if re.fullmatch(rf"(__pyx_fuse_[\d_]*\d)?{name}", key):
            signature = _name_of(capsule)
            match = _SIGNATURE.fullmatch(signature.decode())
            given = match[1].split(", ") if match else []
            if [str(_PARAMETERS.get(x)) for x in given] == list(map(str, parameters)):
                op = f"scipy{name.title().replace('_', '')}{''.join(x.kind for x in parameters)}"
                return FOUND.setdefault(op, Foreign(op, parameters, _pointer(capsule, signature)))
    return None
