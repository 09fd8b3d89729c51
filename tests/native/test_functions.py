"""Each function through a compiled kernel, against NumPy and the rules run on arrays."""

import numpy as np
import pytest

from tests.native.chains import check, kernel_of, sample, step
from tests.native.functions import FUSED, function_named, names_for

GROUP = 8  # functions to a kernel, since compiling is most of the time


def groups(dtype):
    names = names_for(dtype)
    return [
        pytest.param(names[i : i + GROUP], dtype, id=f"{dtype}-{names[i]}")
        for i in range(0, len(names), GROUP)
    ]


def weighted_total(names):
    """Each function has its own operands and a weight, whose gradient is the function's value."""

    def expression(*inputs):
        unused = iter(inputs)
        total = 0.0
        for name in names:
            operands = [next(unused) for _ in range(FUSED[name].arity)]
            total = total + np.real(step(function_named(name), *operands) * next(unused))
        return total

    return expression


def group_inputs(names, dtype, size):
    inputs = []
    for name in names:
        low, high = (1.1, 2) if name == "numpy.arccosh" else (0.1, 0.9)
        low = -0.9 if np.dtype(dtype).kind == "c" else low
        for _ in range(FUSED[name].arity):
            inputs.append(sample(size, dtype, low, high, seed=len(inputs)))
        inputs.append(sample(size, np.result_type(dtype, np.complex64), seed=len(inputs)))
    return inputs


@pytest.mark.parametrize(
    ("names", "dtype"),
    [group for dtype in ("float64", "float32", "complex128") for group in groups(dtype)],
)
def test_value_and_partials(names, dtype):
    inputs = group_inputs(names, dtype, 37)
    check(kernel_of(weighted_total(names), "sum", count=len(inputs)), *inputs)


def test_real_functions_carry_nan_and_infinity_without_leaving_the_kernel():
    x = np.array([np.nan, np.inf, -np.inf, 0.0, -1.0, 800.0, 1e300, 2.0])
    value, _ = check(kernel_of(lambda x: np.log(x) + np.exp(x) * np.tanh(x)), x)
    assert np.isnan(value[0]) and value[5] == np.inf


def test_complex_tanh_and_division_do_not_overflow():
    z = np.array([800 + 1j, -1e5 + 2j, 30 - 0.3j, 1e300 + 1e300j], complex)
    check(kernel_of(lambda z: np.tanh(np.real(z) + 1j) + z / (z * 1j) + np.abs(z) / z), z)


def test_complex_values_out_of_range_are_left_to_numpy():
    kernel = kernel_of(lambda z: np.exp(z))
    z = np.array([1j, np.inf, complex(-np.inf, np.nan), 709.9 + 1j])
    value, _ = check(kernel, z, compiled=False)
    assert value[1] == np.inf and value[2] == 0 and np.isfinite(value[3])
    check(kernel, np.array([1j, 2, 3, 4]))
