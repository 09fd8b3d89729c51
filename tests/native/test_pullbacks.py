"""Reductions, cotangents, and the promises about zeros and ties."""

import tracemalloc

import numpy as np
import pytest

from s2sad.native.host import program
from tests.native.chains import check, kernel_of, sample


def product(x, y):
    return x * y


@pytest.mark.parametrize(
    ("name", "axis", "keepdims", "dtype"),
    [
        ("sum", None, True, "f8"),
        ("sum", (0, -1), False, "c16"),
        ("mean", None, False, "f4"),
        ("mean", None, False, "c8"),
        ("mean", 0, True, "f8"),
        ("max", None, False, "f4"),
        ("min", 1, False, "f8"),
    ],
)
def test_reductions(name, axis, keepdims, dtype):
    check(kernel_of(product, name, axis, keepdims), sample((5, 6, 7), dtype), sample((6, 7), dtype))


def test_a_reduction_keeps_numpys_memory_order():
    x = np.asfortranarray(sample((5, 6, 7)))
    assert check(kernel_of(product, "sum", 1), x, x)[0].flags.f_contiguous


def test_single_precision_sums_stay_accurate():
    x = np.full((1_000_000, 2), 0.1, np.float32)
    exact = 2e6 * float(x[0, 0])
    value, pullback = kernel_of(product, "sum")(x, np.float32(1))
    assert value == pytest.approx(exact, rel=3e-7)
    assert pullback(1.0)[1] == pytest.approx(exact, rel=3e-7)
    assert kernel_of(product, "sum", 0)(x, np.float32(1))[0] == pytest.approx(exact / 2, rel=3e-7)


@pytest.mark.parametrize(
    "cotangent",
    [2.0, sample((4, 9), "f4"), np.broadcast_to(sample((4, 1), "c16"), (4, 9))],
    ids=["scalar", "real-single", "broadcast"],
)
def test_forms_of_cotangent(cotangent):
    check(kernel_of(product), sample((4, 9), "c16"), sample(9), cotangent=cotangent)


def test_a_cotangent_that_c_cannot_read_runs_as_python():
    cotangent = sample(9, np.float16)
    check(kernel_of(product), sample(9), sample(9), cotangent=cotangent, compiled=False)


@pytest.mark.parametrize("reduction", [None, "sum", "max"])
def test_pullbacks_can_be_repeated_after_value_and_gradients_are_changed(reduction):
    x, y = sample(9), sample(9, seed=1)
    kernel = kernel_of(product, reduction, keepdims=True)
    value, pullback = kernel(x, y)
    expected = kernel.fallback(x, y)[1](1.0)
    value[...] = 7
    for _ in range(2):
        gradients = pullback(1.0)
        np.testing.assert_allclose(gradients, expected)
        for gradient in gradients:
            gradient[...] = np.nan


def test_a_full_sum_takes_one_pass_and_allocates_only_its_gradient(monkeypatch):
    x = sample(400_000)
    kernel = kernel_of(lambda x: np.abs(np.exp(1j * np.pi * x) + 0.5) ** 2, "sum", once=True)
    passes, tiling_of = [], program.tiling_of
    monkeypatch.setattr(program, "tiling_of", lambda *args: passes.append(1) or tiling_of(*args))
    check(kernel, x, cotangent=-2.5)
    tracemalloc.start()
    (gradient,) = kernel(x)[1](1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(passes) == 1
    assert peak < 1.1 * x.nbytes
    np.testing.assert_allclose(gradient, -np.pi * np.sin(np.pi * x), atol=1e-13)


def test_an_unselected_branch_does_not_poison_the_gradient():
    kernel = kernel_of(lambda x: np.where(x > 0, np.sqrt(x), 0.0), "sum")
    x = np.array([-1.0, 0.0, 4.0, np.nan])
    assert check(kernel, x, cotangent=1.0)[1][0].tolist() == [0, 0, 0.25, 0]
    poisoned = check(kernel, x, cotangent=np.nan, compiled=False)[1][0]
    np.testing.assert_array_equal(poisoned, [0, 0, np.nan, 0])


def test_a_zero_cotangent_gives_zero_against_an_infinite_partial():
    x = np.array([0.0, 0.0, -1.0, 4.0])
    _, (gradient,) = check(kernel_of(lambda x: np.sqrt(x)), x, cotangent=np.array([0.0, 1, 0, 1]))
    assert gradient.tolist() == [0, np.inf, 0, 0.25]
    _, (gradient,) = check(kernel_of(lambda x: np.sqrt(x), "sum"), x, cotangent=0.0)
    assert gradient.tolist() == [0, 0, 0, 0]


def test_kinks_and_elementwise_ties():
    x = np.array([-1.0, 0.0, 1.0])
    kernel = kernel_of(lambda x: np.abs(x) + 10 * np.maximum(x, 0) + 100 * np.clip(x, 0, 1), "sum")
    assert check(kernel, x, cotangent=1.0)[1][0].tolist() == [-1, 105, 111]


def test_tied_maxima_share_evenly_wherever_they_lie_in_a_vector():
    x = np.full((3, 11), 0.25)
    x[0, [0, 5, 10]] = 1.1
    x[1, 3] = np.nan
    value, (gradient,) = check(kernel_of(lambda x: np.sin(x), "max", 1), x, cotangent=np.ones(3))
    assert np.isnan(value[1])
    np.testing.assert_allclose(gradient[0], (x[0] > 1) * np.cos(1.1) / 3)
    np.testing.assert_allclose(gradient[2], np.cos(0.25) / 11)
