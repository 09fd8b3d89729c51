"""Share work that releases the GIL among threads. None outlives the call, so a fork is safe."""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def in_threads(work: Callable[[T], None], items: Sequence[T], threads: int) -> None:
    """The caller is one of the threads. The others get its context, which has `np.errstate`."""
    unclaimed = iter(items)
    errors: list[Exception] = []

    def claim() -> None:
        try:
            for item in unclaimed:
                work(item)
        except Exception as error:
            errors.append(error)

    helpers = []
    with contextlib.suppress(RuntimeError):  # at shutdown or out of threads: the caller does more
        for _ in range(threads - 1):
            helper = threading.Thread(target=contextvars.copy_context().run, args=(claim,))
            helper.start()
            helpers.append(helper)
    claim()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
