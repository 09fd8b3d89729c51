"""A gradient leaves the rest of the process as it was."""

import os
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest

import s2sad
from s2sad.driver import versions
from tests.promises.checks import X


def test_a_warning_that_was_shown_stays_quiet():
    def deprecated():
        warnings.warn("shown once", UserWarning, stacklevel=1)

    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        filters = list(warnings.filters)
        deprecated()
        s2sad.grad(lambda x: np.sum(np.arctan(x.astype(complex)).real ** 5))(X)
        deprecated()
        assert warnings.filters == filters
    assert len(shown) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_while_another_thread_transforms(monkeypatch):
    has_started, may_finish = threading.Event(), threading.Event()

    def transform(*args, original=versions.transform):
        if not has_started.is_set():
            has_started.set()
            may_finish.wait(0.3)
        return original(*args)

    monkeypatch.setattr(versions, "transform", transform)
    busy = threading.Thread(target=s2sad.grad(lambda a: a**3), args=(1.0,))
    busy.start()
    has_started.wait()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(int(s2sad.grad(lambda a: a * a)(3.0)))
    may_finish.set()
    busy.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 6


FREEING = """
import numpy as np, s2sad
def resident_megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * 4096 // 10**6
def square(a):
    return a * a
s2sad.grad(square)(1.0)
before = resident_megabytes()
frames = [np.ones(2_000_000) for _ in range(10)]
del frames[:-1]
print(resident_megabytes() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_freed_arrays_go_back_to_the_system(tmp_path):
    (script := tmp_path / "freeing.py").write_text(FREEING)
    kept = subprocess.run([sys.executable, script], capture_output=True, check=True).stdout
    assert int(kept) < 50
