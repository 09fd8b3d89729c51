import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from s2sad.testing import DeviceViolation, watch_device
from s2sad.testing.fake_cupy import kernel, kernel_build
from s2sad.testing.fake_cupy.kernel_source import KernelRecord, KernelText
from tests.fake_device import plugin, vendor_compilers

PRODUCT_PULLBACK = ("T x, T y, T g", "T dx, T dy", "T e = exp(x*y); dx = g*conj(y*e); dy = g*x")
ATOMIC_MULTIPLY = """
__device__ void multiply(double* target, double factor) {
  unsigned long long* bits = reinterpret_cast<unsigned long long*>(target);
  unsigned long long seen = *bits, expected;
  do {
    expected = seen;
    seen = atomicCAS(bits, expected, __double_as_longlong(__longlong_as_double(expected) * factor));
  } while (seen != expected);
}
"""


def launch_product_pullback(cp):
    x, y = np.array([[1j], [2]]), np.array([0.5, 9, 1j, 9, -1])
    pullback = cp.ElementwiseKernel(*PRODUCT_PULLBACK)
    dx, dy = pullback(cp.asarray(x), cp.asarray(y)[::-2], 2)
    y = y[::-2]
    assert_allclose(cp.asnumpy(dx), 2 * np.conj(y * np.exp(x * y)), rtol=1e-14)
    assert_array_equal(cp.asnumpy(dy), np.broadcast_to(2 * x, (2, 3)))


def test_broadcasts_strided_complex_operands_and_records_the_launch(cp):
    with watch_device() as activity:
        launch_product_pullback(cp)
    record = KernelRecord(KernelText(*PRODUCT_PULLBACK), ("complex128",) * 5, (2, 2, None, 2, 2))
    assert activity.kernels == [record]
    assert record in kernel.launched


def test_runs_without_the_headers_of_real_cupy(cp, monkeypatch):
    monkeypatch.setattr(kernel_build, "cupy_headers", lambda: None)
    monkeypatch.setattr(kernel_build, "build", kernel_build.build.__wrapped__)
    launch_product_pullback(cp)


def test_atomics_on_raw_arrays_in_any_thread_order(cp):
    scatter = cp.ElementwiseKernel(
        "float64 x, int64 bucket",
        "raw float64 product, raw float64 total, raw int64 last",
        "multiply(&product[bucket], x); atomicAdd(&total[{0, int(bucket)}], x); last[0] = i",
        preamble=ATOMIC_MULTIPLY,
    )
    x, buckets = cp.asarray([2.0, 3.0, 5.0]), cp.asarray([0, 1, 0])
    last_threads = set()
    for _ in range(20):
        product, total, last = cp.ones(4)[::2], cp.zeros((1, 2)), cp.zeros(1, int)
        scatter(x, buckets, product, total, last)
        last_threads.update(cp.asnumpy(last))
    assert_array_equal(cp.asnumpy(product), [10, 3])
    assert_array_equal(cp.asnumpy(total), [[7, 3]])
    assert last_threads == {0, 1, 2}
    with pytest.raises(DeviceViolation, match="out of bounds"):
        scatter(x, buckets + 1, product, total, last)


def test_size_spans_a_kernel_without_arrays_and_device_math_is_exact(cp):
    circle = cp.ElementwiseKernel(
        "float32 step",
        "float32 s, float32 c",
        "if (i == _ind.size() - 1) { s = c = CUDART_INF; continue; } sincospif(i * step, &s, &c)",
    )
    sine, cosine = circle(-0.5, size=6)
    assert_array_equal(cp.asnumpy(sine), np.float32([0, -1, 0, 1, 0, np.inf]), strict=True)
    assert_array_equal(cp.asnumpy(cosine), [1, 0, -1, 0, 1, np.inf])
    assert circle(0.5, size=0)[0].shape == (0,)


def test_kernels_obey_devices_and_streams(cp):
    pullback = cp.ElementwiseKernel(*PRODUCT_PULLBACK)
    z = cp.ones(2, complex)
    with cp.cuda.Device(1), pytest.raises(ValueError, match="current device"):
        pullback(z, z, 1)
    with cp.cuda.Stream(), pytest.raises(DeviceViolation, match="races"):
        pullback(z, z, 1)


@pytest.mark.parametrize("operation", ["y = x * 2", "y = erf(x)", "atomicAdd(&y, x)", "x = y"])
def test_text_that_no_device_compiles_is_refused(cp, operation):
    with pytest.raises(cp.cuda.compiler.CompileException, match="error"):
        cp.ElementwiseKernel("T x", "T y", operation)(cp.ones(2, complex))


def test_a_missing_compiler_is_named(cp, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(cp.cuda.compiler.CompileException, match=r"install g\+\+"):
        cp.ElementwiseKernel("T x", "T y", "y = -x")(cp.ones(2))


def needs(compiler):
    missing = compiler not in vendor_compilers.installed()
    return pytest.mark.skipif(missing, reason=f"{compiler} or CuPy is not installed")


def record_of(operation, preamble=""):
    return KernelRecord(
        KernelText("T x", "T y", operation, "k", preamble), ("float64",) * 2, (2, 2)
    )


@needs("nvrtc")
def test_nvrtc_refuses_what_only_a_host_has():
    assert vendor_compilers.complaint("nvrtc", record_of("y = x + CUDART_INF")) is None
    assert '"INFINITY" is undefined' in vendor_compilers.complaint("nvrtc", record_of("y=INFINITY"))


@needs("hipcc")
def test_hipcc_refuses_a_helper_that_is_not_marked_for_the_device():
    record = record_of("y = twice(x)", "double twice(double x) { return 2 * x; }")
    assert "__host__ function" in vendor_compilers.complaint("hipcc", record)


@needs("nvrtc")
def test_the_plugin_fails_a_test_whose_kernel_only_a_host_compiles(monkeypatch):
    monkeypatch.setattr(vendor_compilers, "installed", lambda: {"nvrtc": "any version"})
    monkeypatch.setattr(kernel, "launched", {record_of("y=INFINITY"): None})
    with pytest.raises(pytest.fail.Exception, match="nvrtc refuses kernel k"):
        plugin.check_new_kernels()
