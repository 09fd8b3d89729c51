import pytest

from s2sad.testing import fake_device


@pytest.fixture
def cp():
    with fake_device() as module:
        yield module


@pytest.fixture
def hip():
    with fake_device("hip") as module:
        yield module
