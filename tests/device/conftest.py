import pytest

from tests.rules import backends


@pytest.fixture(params=backends.DEVICES)
def device(request):
    """The fake's second device in each mode, and a real GPU if there is one."""
    with backends.DEVICES[request.param]() as backend:
        yield backend


@pytest.fixture(params=[name for name in backends.DEVICES if name != "hip"])
def any_device(request):
    """For slow tests of what does not depend on the vendor."""
    with backends.DEVICES[request.param]() as backend:
        yield backend
