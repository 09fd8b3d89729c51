"""NumPy's ways to write into an array that exists already."""

import collections
import io

import numpy as np

from tests.language.checks import differentiates, refuses


@differentiates
def test_out_by_position_keyword_and_tuple(x):
    square, vector, scalar = np.empty((2, 2)), np.empty(4), np.empty(())
    np.multiply(x, x, vector)
    np.add(vector, 1, out=(vector,))
    np.cumsum(vector, out=vector)
    np.dot(x.reshape(2, 2), vector.reshape(2, 2), out=square)
    square @= square
    np.max(square, out=scalar)
    return scalar * np.divide(1, x, out=vector, where=x > 0).sum()


@differentiates
def test_several_outputs(x):
    whole, fraction, remainder = np.empty(4), np.empty(4), x * x
    np.modf(x, fraction, whole)
    np.divmod(x, 0.33, out=(whole, remainder))
    return fraction @ remainder


@differentiates
def test_constants_overwrite_derivatives(x):
    flags, floors = x * x, x * x
    np.greater(x, 0, out=flags)
    np.floor(x, out=floors)
    return (flags + floors) @ x


@differentiates
def test_writes_through_views(x):
    table = np.outer(x, x)
    np.einsum("ii->i", table)[:] = x
    np.split(table, 2)[1][:] += x
    np.rot90(table)[1, 1] *= x[0]
    table.T.flat[1:3] = x[:2]
    pairs = table.view(complex)
    pairs *= pairs
    return np.sum(table**2) + np.sum(table.flat)


@differentiates
def test_values_of_other_types(x):
    vector = x * x
    vector[:2] = range(2)
    vector[2:] = collections.deque([x[0], x[1]])
    vector += [x[3], 1, 2, 3]
    return vector @ vector


@differentiates
def test_locking_after_a_write(x):
    first, second = x * x, 2 * x
    second[0] = x[1]
    first.setflags(write=False)
    second.flags.writeable = False
    return first @ second


@differentiates
def test_compiled_code_overwrites_a_constant_after_use(x):
    read, viewed = np.ones(4), np.ones(4)
    window = memoryview(viewed)
    loss = np.sum(read * x * viewed)
    io.BytesIO(bytes(32)).readinto(read)
    window[0] = 5.0
    return loss


@refuses
def test_resizing_a_constant_after_use(x):
    weights = np.ones(4)
    loss = weights @ x
    weights.resize(8, refcheck=False)
    return loss
