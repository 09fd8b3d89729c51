"""Run the parts of a kernel on threads. A forked child starts threads of its own."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from s2sad.native.settings import thread_count


class _Job:
    """Threads claim parts one by one, so a late or busy thread holds nobody up."""

    def __init__(self, run_part: Callable[[int], bool], parts: int) -> None:
        self.run_part = run_part
        self.unclaimed = iter(range(parts))
        self.outcomes: SimpleQueue[bool] = SimpleQueue()

    def work(self) -> None:
        for part in self.unclaimed:
            succeeded = False
            try:
                succeeded = self.run_part(part)
            finally:
                self.outcomes.put(succeeded)


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._lock = threading.Lock()
        self._workers = 0

    def offer(self, job: _Job, workers: int) -> None:
        with self._lock:
            while self._workers < workers:
                try:
                    threading.Thread(target=self._serve, name="s2sad", daemon=True).start()
                except RuntimeError:  # at shutdown or out of threads: the caller does more
                    break
                self._workers += 1
            for _ in range(min(workers, self._workers)):
                self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get().work()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


def run_parts(run_part: Callable[[int], bool], parts: int) -> bool:
    """Did every part succeed? `run_part` must hold its arrays: it can outlive an interrupt."""
    if parts == 1:
        return run_part(0)
    job = _Job(run_part, parts)
    _pool.offer(job, min(parts, thread_count()) - 1)
    job.work()
    outcomes = [job.outcomes.get() for _ in range(parts)]
    return all(outcomes)
