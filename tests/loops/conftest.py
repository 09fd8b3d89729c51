import pytest

from s2sad.native.regions.loop_kernel import LoopKernel
from tests.support import as_if_large


@pytest.fixture(autouse=True)
def outcomes(monkeypatch, kernel_cache):
    """For each call of a loop kernel: None if it ran as C, else the reason why not."""
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(kernel_cache))
    as_if_large(monkeypatch)
    found, call = [], LoopKernel.__call__

    def watched(kernel, *args):
        try:
            return call(kernel, *args)
        finally:
            found.append(kernel.declined)

    monkeypatch.setattr(LoopKernel, "__call__", watched)
    return found
