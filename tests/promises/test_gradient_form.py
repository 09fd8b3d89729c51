"""A gradient is shaped like its argument, and is the caller's own."""

import collections
import dataclasses
import typing

import numpy as np
import pytest

from tests.promises.checks import X, close


class Layer(typing.NamedTuple):
    weight: np.ndarray
    bias: float


@dataclasses.dataclass(frozen=True, slots=True)
class Network:
    layers: list
    name: str
    depth: int
    extra: dict


def test_nesting(grad):
    def f(net):
        total = net.extra["pair"][0] * net.depth
        for layer in net.layers:
            total += np.sum(layer.weight) * layer.bias
        return total

    extra = collections.OrderedDict(pair=(1.0, None), unused=X, steps=np.arange(2))
    found = grad(f)(Network([Layer(X, 2.0), Layer(X, 3.0)], "net", 4, extra))
    assert (type(found), found.name, found.depth) == (Network, None, None)
    assert [type(layer) for layer in found.layers] == [Layer, Layer]
    close([layer.weight for layer in found.layers], [[2.0] * 3, [3.0] * 3])
    close([layer.bias for layer in found.layers], [X.sum()] * 2)
    assert type(found.extra) is collections.OrderedDict
    assert (found.extra["pair"], found.extra["steps"]) == ((4.0, None), None)
    close(found.extra["unused"], np.zeros(3))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 1)])
def test_shape_and_dtype_survive_promotion_and_broadcasting(grad, dtype, shape):
    found = grad(lambda x: np.sum(np.real(x * np.full((4, 1, 1), 2 + 0j))))(np.ones(shape, dtype))
    assert (type(found), found.dtype) == (np.ndarray, dtype)
    close(found, np.full(shape, 8))


@pytest.mark.parametrize("cls", [float, complex, np.float32, np.float64, np.complex64])
def test_a_scalar_keeps_its_type(grad, cls):
    found = grad(lambda x: np.sum(np.real(x * np.ones(3))))(cls(1))
    assert (type(found), found) == (cls, 3)


def test_an_int_is_taken_as_a_float(grad):
    found = grad(lambda x: x**2 / 4)(3)
    assert (type(found), found) == (float, 1.5)


@pytest.mark.parametrize("result", [1.5, 2, np.float32(1)])
def test_unused_arguments_get_zeros(grad, result):
    d_x, d_y = grad(lambda x, y: result, (0, 1))(X.astype(np.float32), 2.0)
    assert (d_x.dtype, d_x.tolist(), d_y) == (np.float32, [0, 0, 0], 0.0)


WEIGHTS = np.array([1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    "f",
    [
        lambda x, y: np.sum(x + y),
        lambda x, y: (x + y) @ WEIGHTS,
        lambda x, y: np.sum(np.sin(x + y)),
        lambda x, y: np.sum(np.sin(x.T + y[:])),
        lambda x, y: np.sum(np.sin(np.concatenate([x, y]))),
        lambda x, y: np.sum(x * y),
    ],
)
def test_gradients_are_writable_and_share_no_memory(grad, f):
    x, y, gradient = X.copy(), X.copy(), grad(f, (0, 1))
    found = [*gradient(x, y), *gradient(x, y)]
    for position, one in enumerate(found):
        assert one.flags.writeable and 0 not in one.strides
        assert not any(np.shares_memory(one, other) for other in [x, y, WEIGHTS, *found[:position]])


def test_the_complex_convention(grad):
    z = np.array([1 + 2j, -3 + 0.5j])
    close(grad(lambda z: np.sum(2 * z.real + 3 * z.imag))(z), [2 + 3j, 2 + 3j])
    close(grad(lambda z: np.sum(np.abs(z) ** 2))(z), 2 * z)
    close(grad(lambda z: np.sum(z * z).real)(z), 2 * z.conj())
    close(grad(lambda z: (z * (2 + 5j)).imag)(1j), 5 + 2j)


def test_a_real_argument_of_a_complex_computation_gets_a_real_gradient(grad):
    found = grad(lambda x: np.sum(np.exp(1j * x)).imag)(X)
    assert found.dtype == np.float64
    close(found, np.cos(X))


def test_only_the_chosen_argument_varies(grad):
    x = X.copy()
    close(grad(lambda a, b: np.sum(a * b))(x, x), x)
    close(grad(lambda a, b: np.sum(a * b**2), (0, 1))(x, x), [x**2, 2 * x**2])
    close(grad(lambda a: np.sum(a * x[::-1]))(x), x[::-1])
    close(grad(lambda a: sum([a[i] * WEIGHTS[i] for i in range(3)]))(WEIGHTS), WEIGHTS)
    close(grad(lambda pair: np.sum(pair[0] * pair[1] ** 2))([x, x]), [x**2, 2 * x**2])


def test_only_the_chosen_scalar_varies(grad):
    number = 1.5
    assert grad(lambda a, b: sum([a, b, number]))(number, number) == 1.0
