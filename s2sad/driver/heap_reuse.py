"""Keep the memory that one gradient call frees for the next."""

from __future__ import annotations

import ctypes
import functools
import sys

_BLOCK = 30 << 20  # just under the largest size that glibc adapts to


@functools.cache
def keep_freed_memory() -> None:
    """glibc hands free memory back once there is twice as much as the largest block it has freed.

    So a pullback's arrays would be faulted in afresh on every call. One large block, never touched,
    raises that mark as any large temporary array would. A user's own malloc settings still rule.
    """
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        libc.free(ctypes.c_void_p(libc.malloc(ctypes.c_size_t(_BLOCK))))
