"""Where an array's elements are, and the array that lies at an address."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2sad.native.host.toolchain import give_up

ITEMS, DATA = tuple.__basicsize__, object.__basicsize__  # where a tuple and an array have theirs
_word_at = ctypes.c_size_t.from_address
# All of the address space as one buffer, whose views are the quickest arrays to make.
_FIRST_ADDRESS = 8
_EVERYWHERE: Any = (ctypes.c_char * (sys.maxsize // 2)).from_address(_FIRST_ADDRESS)


def address_of(array: NDArray[Any]) -> int:
    """`array.ctypes.data`, in a fifth of the time."""
    return _word_at(id(array) + DATA).value


def array_at(address: int, shape: Sequence[int], dtype: Any) -> NDArray[Any]:
    return np.ndarray(shape, dtype, _EVERYWHERE, address - _FIRST_ADDRESS)


def require_known_layout() -> None:
    sample = (array := np.zeros(1),)
    if (_word_at(id(sample) + ITEMS).value, address_of(array)) != (id(array), array.ctypes.data):
        raise give_up("this Python lays out its objects in an unknown way")
