"""Shares compiled kernels among the tests, and spares them two large costs of the interpreter."""

import gc

import pytest

from tests.fake_device.plugin import compile_launched_kernels  # noqa: F401


@pytest.fixture(scope="session")
def kernel_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def pytest_configure():
    gc.set_threshold(100_000)


def pytest_runtest_protocol(item, nextitem):
    # The tests and the cached versions are millions of objects, and to scan them takes seconds.
    gc.freeze()
    runner = item.config.pluginmanager.get_plugin("runner")
    is_done = _in_one_chunk(runner.pytest_runtest_protocol, item, nextitem)
    gc.collect()
    return is_done


def _in_one_chunk(function, *args):
    """CPython maps and unmaps memory each time that its stack crosses the end of a 16 KiB chunk.

    A frame that claims 512 KiB gets a chunk of twice that, and the calls below it use the rest.
    """
    return function(*args)


_in_one_chunk.__code__ = _in_one_chunk.__code__.replace(co_stacksize=2**16)


@pytest.fixture
def kernels(monkeypatch):
    """Each loop kernel that is compiled."""
    from s2sad.native.host.compiled import Compiled

    found, build = [], Compiled.__init__

    def watched(compiled, *args):
        build(compiled, *args)
        found.append(compiled)

    monkeypatch.setattr(Compiled, "__init__", watched)
    return found
