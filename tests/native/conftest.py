import pytest


@pytest.fixture(autouse=True)
def always_compile(monkeypatch, kernel_cache):
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "0")
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(kernel_cache))
