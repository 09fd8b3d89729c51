"""What a sample's derivative must be, worked out from plain calls alone."""

import functools

import numpy as np

STEP = 1e-6


def leaves(tree):
    if not isinstance(tree, list | tuple):
        return [tree]
    return [leaf for branch in tree for leaf in leaves(branch)]


def mapped(function, tree):
    if not isinstance(tree, list | tuple):
        return function(tree)
    branches = [mapped(function, branch) for branch in tree]
    return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)


def is_inexact(value):
    is_numeric = isinstance(value, float | complex | np.ndarray | np.generic)
    return is_numeric and np.asarray(value).dtype.kind in "fc"


def varied(args):
    return tuple(position for position, arg in enumerate(args) if is_inexact(arg))


def copied(value):
    return value.copy("K") if isinstance(value, np.ndarray) else value


def strided(value):
    """The same entries in column-major order, with gaps between them, and backwards."""
    if not isinstance(value, np.ndarray) or not value.ndim:
        return copied(value)
    backing = np.zeros([2 * length + 1 for length in value.shape], value.dtype, order="F")
    view = backing[(slice(-2, None, -2),) * value.ndim]
    view[...] = value
    return view


def single(value):
    if not is_inexact(value) or type(value) in (float, complex):
        return copied(value)
    return value.astype(np.complex64 if np.iscomplexobj(value) else np.float32)


def random_like(value, rng):
    """None where nothing can vary."""
    if not is_inexact(value):
        return None
    drawn = rng.standard_normal(np.shape(value))
    if np.iscomplexobj(value):
        drawn = drawn + 1j * rng.standard_normal(np.shape(value))
    return drawn if isinstance(value, np.ndarray) else drawn.item()


def ones_like(value):
    if not is_inexact(value):
        return None
    return np.ones_like(value) if isinstance(value, np.ndarray) else 1.0


def plain_call(sample, prepare=copied):
    """The result, and the arguments as the call leaves them."""
    args = mapped(prepare, list(sample.args))
    with np.errstate(all="ignore"):
        return sample.function(*args), args


@functools.cache
def cotangent_for(sample):
    result, _ = plain_call(sample)
    if sample.expect is not None:
        return mapped(ones_like, result)
    rng = np.random.default_rng(0)
    return mapped(lambda leaf: random_like(leaf, rng), result)


@functools.cache
def expected_gradients(sample, prepare=copied):
    """The pullback of `cotangent_for(sample)`, with an entry for each varied argument."""
    if sample.expect is not None:
        return [np.asarray(gradient) for gradient in sample.expect]
    return [_differences(sample, position, prepare) for position in varied(sample.args)]


def _differences(sample, position, prepare):
    point = np.asarray(sample.args[position])
    gradient = np.zeros(point.shape, point.dtype)
    for index in np.ndindex(point.shape):
        for direction in (1, 1j) if np.iscomplexobj(point) else (1,):
            ahead = _loss(sample, position, index, STEP * direction, prepare)
            behind = _loss(sample, position, index, -STEP * direction, prepare)
            gradient[index] += direction * (ahead - behind) / (2 * STEP)
    return gradient


def _loss(sample, position, index, step, prepare):
    args = mapped(prepare, list(sample.args))
    if isinstance(args[position], np.ndarray):
        args[position][index] += step
    else:
        args[position] += step
    return inner(cotangent_for(sample), sample.function(*args))


@functools.cache
def directions_for(sample):
    rng = np.random.default_rng(1)
    return [random_like(arg, rng) for arg in sample.args]


def shifted(value, step):
    value = copied(value)
    value += step
    return value


def tangent_by_differences(sample):
    """For each leaf of the result; None where nothing can vary."""

    def result_at(step):
        moved = zip(sample.args, directions_for(sample), strict=True)
        return leaves(
            sample.function(
                *[mapped(copied, x) if v is None else shifted(x, step * v) for x, v in moved]
            )
        )

    with np.errstate(all="ignore"):
        pairs = zip(result_at(STEP), result_at(-STEP), strict=True)
        return [np.asarray((a - b) / (2 * STEP)) if is_inexact(a) else None for a, b in pairs]


def inner(weights, values):
    pairs = zip(leaves(weights), leaves(values), strict=True)
    return sum(np.vdot(weight, leaf).real for weight, leaf in pairs if weight is not None)


def assert_close(found, expected, tolerance, what):
    """Errors count against the largest entry, since rounding in one spreads to the others."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape, f"{what} has the wrong shape"
    sizes = np.abs(expected[np.isfinite(expected)].astype(complex))
    scale = max(sizes.max(initial=0), 0.1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, err_msg=what)
