import pytest


@pytest.fixture(scope="session")
def kernel_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def always_compile(monkeypatch, kernel_cache):
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "0")
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(kernel_cache))
