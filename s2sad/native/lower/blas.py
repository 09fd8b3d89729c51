"""Find the matrix products of the BLAS that NumPy itself is linked to."""

from __future__ import annotations

import ctypes
import functools
from typing import NamedTuple

import numpy as np

# How wheels and distributions spell the names, and whether their integers then have 64 bits.
_SPELLINGS = {
    "scipy_cblas_{}64_": True,
    "cblas_{}64_": True,
    "scipy_cblas_{}": False,
    "cblas_{}": False,
}


class Blas(NamedTuple):
    """The addresses are zero if there is none."""

    dgemm: int = 0
    sgemm: int = 0
    dgemv: int = 0
    sgemv: int = 0
    dtrsm: int = 0
    is_64_bit: bool = False


@functools.cache
def find_blas() -> Blas:
    try:
        library = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore[attr-defined]
        linked = np.show_config("dicts")["Build Dependencies"]["blas"]
    except (OSError, AttributeError, KeyError):
        return Blas()
    # Elsewhere a name without a suffix does not tell the width of its integers.
    is_narrow = "64" not in linked.get("name", "") and "USE64BITINT" not in str(linked)
    for spelling, is_64_bit in _SPELLINGS.items():
        found = [getattr(library, spelling.format(name), None) for name in Blas._fields[:-1]]
        if all(found) and (is_64_bit or is_narrow):
            addresses = [ctypes.cast(f, ctypes.c_void_p).value for f in found if f]
            return Blas._make([*addresses, is_64_bit])
    return Blas()
