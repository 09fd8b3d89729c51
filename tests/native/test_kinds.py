"""Results have NumPy's type, dtype, shape and memory order, whatever the inputs are."""

import numpy as np
import pytest

from s2sad.native.host import cache
from tests.native.chains import check, kernel_of, sample


def product(x, y):
    return np.sin(x) * y


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (sample(9, "f4"), 2.5),
        (sample(9, "f4"), 3),
        (sample(9, "f4"), 1 - 2j),
        (sample(9, "f4"), np.float64(2.5)),
        (sample(9, "c8"), sample(9, "f8")),
        (sample(9, "f4"), np.arange(9, dtype=np.int16)),
        (sample(9, "f8"), np.arange(9) > 3),
        (np.array(0.5), np.float32(2)),
    ],
    ids=lambda x: f"{type(x).__name__}-{np.result_type(x)}",
)
def test_promotion(x, y):
    check(kernel_of(product, wrt=(0, 1) if np.result_type(y).kind in "fc" else (0,)), x, y)


def test_integer_and_boolean_steps():
    def masked(x, k, mask):
        return np.where(((2 * k - 3) ** 2 > 4) & ~mask | (np.abs(k) == 1), x * k, -k)

    k = np.arange(-9, 10, dtype=np.int32)
    check(kernel_of(masked, wrt=(0,)), sample(19, "f4"), k, k % 3 == 0)
    value, _ = kernel_of(lambda x: x > 0, wrt=())(sample(19, "f4"))
    assert value.tobytes() == (sample(19) > 0).tobytes()


BLOCK = sample((5, 6, 7))
LAYOUTS = {
    "fortran": (np.asfortranarray(BLOCK), np.asfortranarray(BLOCK + 1)),
    "mixed": (np.asfortranarray(BLOCK), BLOCK),
    "permuted": (BLOCK.transpose(1, 2, 0), BLOCK.transpose(1, 2, 0)),
    "reversed": (BLOCK[::-1, :, ::-2], BLOCK[:, ::-1, 1:5]),
    "zero strides": (np.broadcast_to(BLOCK[0], BLOCK.shape), BLOCK),
    "overlapping": (np.lib.stride_tricks.sliding_window_view(sample(12), 7), BLOCK[0]),
    "outer": (sample((6, 1)), sample((1, 7), seed=1)),
    "middle": (BLOCK, sample((6, 1))),
    "fortran with a row": (np.asfortranarray(BLOCK), sample(7)),
    "one element": (sample((1, 1)), sample(1)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_and_broadcasting(layout):
    check(kernel_of(product), *LAYOUTS[layout])


def test_new_sizes_and_scalar_values_compile_nothing():
    kernel = kernel_of(lambda x, s: np.cos(x * s), "mean")
    check(kernel, sample(5), 2.0)
    built = len(cache._loaded)
    for size in (2, 3, 4, 63, 64, 65, 1023, 1025, 200_001):
        check(kernel, sample(size), 0.5 + size % 7)
    check(kernel, sample((7, 9)), 1.0)
    assert len(cache._loaded) == built


def unaligned(x):
    shifted = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype)
    shifted[:] = x
    return shifted


def test_an_unaligned_array():
    check(kernel_of(product), unaligned(sample(1024)), unaligned(sample(2048))[::2])


@pytest.mark.parametrize(
    "x",
    [
        sample(9, np.float16),
        sample(9, np.longdouble),
        sample(9, ">f8"),
        sample((0, 3)),
    ],
    ids=["half", "long", "swapped", "empty"],
)
def test_inputs_that_c_cannot_read_run_as_python(x):
    check(kernel_of(product), x, 2.0, compiled=False)


def test_a_subclass_keeps_its_own_semantics():
    value, _ = kernel_of(product, "sum")(np.ma.array([1.0, 2.0], mask=[True, False]), 3.0)
    assert value == pytest.approx(3 * np.sin(2))


def test_bad_shapes_and_axes_raise_numpys_errors():
    with pytest.raises(ValueError, match="operands could not be broadcast"):
        kernel_of(product)(sample(3), sample(4))
    with pytest.raises(np.exceptions.AxisError):
        kernel_of(product, "sum", axis=2)(sample(3), sample(3))
    with pytest.raises(OverflowError):
        kernel_of(lambda x, k, n: x * (k + n), wrt=(0,))(sample(3), np.ones(3, np.int8), 300)


def test_errstate_raise_is_honoured():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        kernel_of(lambda x: 1 / x)(np.zeros(5))


def test_small_inputs_run_as_python_once_their_shapes_keep_changing(monkeypatch):
    kernel = kernel_of(product)
    monkeypatch.delenv("S2SAD_JIT_MIN_SIZE")
    for size in range(2, 22):
        check(kernel, sample(size), 2.0, compiled=size < 18)
    check(kernel, sample(2), 2.0)
    check(kernel, sample(100_000), 2.0)


def test_the_least_size_can_be_chosen(monkeypatch):
    kernel = kernel_of(product)
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "100")
    check(kernel, sample(99), 2.0, compiled=False)
    check(kernel, sample(100), 2.0)
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "many")
    with pytest.raises(ValueError, match="S2SAD_JIT_MIN_SIZE must be a whole number"):
        kernel(sample(3), 1.0)
