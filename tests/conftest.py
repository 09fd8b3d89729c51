from tests.fake_device.plugin import compile_launched_kernels  # noqa: F401
