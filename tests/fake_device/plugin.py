"""Import `compile_launched_kernels` into a conftest.py to apply it to all tests below that."""

import warnings

import pytest

from s2sad.testing.fake_cupy import kernel
from tests.fake_device import vendor_compilers

_checked = set()


@pytest.fixture(autouse=True)
def compile_launched_kernels():
    """Fail the first test that launches a kernel which NVRTC or hipcc refuses."""
    yield
    check_new_kernels()


def check_new_kernels():
    new = set(kernel.launched) - _checked  # this hashes no record again
    _checked.update(new)
    if new and "nvrtc" not in vendor_compilers.installed():
        warnings.warn("NVRTC or CuPy is missing, so kernels ran on the host only", stacklevel=1)
    if refusals := [said for record in new for said in vendor_compilers.complaints(record)]:
        pytest.fail("\n\n".join(refusals), pytrace=False)
