import pytest

from tests.rules import backends


@pytest.fixture(params=backends.DEVICES)
def device(request):
    """The fake's second device in each mode, and a real GPU if there is one."""
    with backends.DEVICES[request.param]() as backend:
        yield backend
