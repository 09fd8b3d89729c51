"""Less common kinds of array, caches, and the rarer options of NumPy's functions."""

import functools
import hashlib
import itertools

import numpy as np
import pytest

import s2sad
from tests.language.checks import POINT, check, differences, differentiates, refuses
from tests.support import recorded

PARTICLE = np.dtype([("kind", "i4"), ("mass", float), ("velocity", float, 2)])


@differentiates
def test_fields_of_a_structured_array(x):
    particles = np.zeros(4, PARTICLE)
    particles["mass"] = x**2
    particles[1] = (7, x[0], x[2:])
    particles["velocity"][2] += x[1]
    for particle in particles[::2]:
        particle["mass"] *= particle["velocity"][0] + x[3]
    chosen = np.concatenate([particles[particles["mass"] > 0], np.sort(particles, order="mass")])
    _, mass, velocity = chosen.copy()[1]
    return np.sin(chosen["mass"]) @ np.arange(len(chosen)) + mass * velocity.sum()


@differentiates
def test_records_made_from_tuples(x):
    points = np.array([(x[0], x[1]), (x[2], 1.0)], dtype=[("u", float), ("v", float)])
    named = points.view(np.recarray)
    return np.sum(named.u * named.v) + points.view(float)[1] ** 2 + points.tolist()[1][0]


@refuses
def test_records_that_are_merged_by_value(x):
    points = np.zeros(4, [("u", float)])
    points["u"] = x
    return np.unique(points)["u"] @ x


@differentiates
def test_an_array_of_arrays(x):
    ragged = np.empty(2, dtype=object)
    ragged[:] = [x[:1], x[1:]]
    scaled = (ragged * x[:2] + ragged)[::-1].copy()
    scaled[0] = scaled[0] * np.sum(ragged @ ragged) * ragged.mean()[0]
    return np.sum(scaled.reshape(1, 2)[0, 0] ** 2) + np.sum(np.sum(scaled)) * scaled.item(1)[0]


@differentiates
def test_an_array_of_float_objects(x):
    boxed = np.array([x, x**2], dtype=object)
    boxed[0] = np.sin(x)
    boxed[1, 1:] *= x.astype(object)[0]
    return (boxed * 2).sum() + np.cos(boxed.astype(float)).mean() + boxed.T.dot(boxed)[1, 2]


@differentiates
def test_nditer(x):
    out, total = np.zeros((2, 2)), 0.0
    with np.nditer([x.reshape(2, 2).T, out], op_flags=[["readonly"], ["writeonly"]]) as pairs:
        for source, target in pairs:
            target[...] = source * x[0]
    cursor = np.nditer(out, flags=["multi_index"], op_flags=["readwrite"])
    while not cursor.finished:
        cursor[0] = cursor[0] ** 2
        total = 0.9 * total + cursor.value * cursor.multi_index[0]
        cursor.iternext()
    return total + out[0, 1]


@refuses
def test_a_buffered_nditer(x):
    return sum(float(v) for v in np.nditer(x, flags=["buffered"], op_dtypes="f4", casting="unsafe"))


def reshaped(x):
    y = np.sin(x)
    before = y * x
    y.shape = (2, 2)
    return np.sum(y @ y.T) + before[1]


def test_assigning_to_shape():
    program = recorded(reshaped)
    check(program)
    _, pullback = s2sad.vjp(program, POINT)
    np.testing.assert_array_equal(pullback(1.0)[0], pullback(1.0)[0])
    _, tangent = s2sad.jvp(program, (POINT,), (POINT,))
    np.testing.assert_allclose(tangent, differences(program, POINT) @ POINT, rtol=1e-6)


@pytest.mark.parametrize("digest", [lambda b: b, hash, lambda b: hashlib.sha1(b).hexdigest()])
def test_a_cache_keyed_by_bytes(digest):
    cache, misses = {}, []

    def energy(y):
        key = digest(y.tobytes())
        if key not in cache:
            misses.append(key)
            cache[key] = np.sum(y**3)
        return cache[key]

    def loss(x, scale):
        y = np.sin(x)
        first = energy(y) * energy(y)
        y[0] *= scale
        return first + energy(y)

    expected = differences(lambda x: loss(x, 2.0), POINT)
    loss(POINT, 2.0)  # which leaves constants in the cache
    misses.clear()
    np.testing.assert_allclose(s2sad.grad(loss)(POINT, 2.0), expected, rtol=1e-6)
    assert len(misses) == 2
    with pytest.raises(s2sad.UnsupportedError, match="same bytes"):
        s2sad.grad(loss, 1)(POINT, 1.0) + s2sad.grad(loss, (0, 1))(POINT, 1.0)[1]


def cube_by_test(memo, value):
    if value not in memo:
        memo[value] = value**3
    return memo[value]


def cube_by_get(memo, value):
    return memo.get(value) or memo.setdefault(value, value**3)


def cube_by_handler(memo, value):
    try:
        return memo[value]
    except KeyError:
        memo[value] = value**3
    return memo[value]


@pytest.mark.parametrize("cube", [cube_by_test, cube_by_get, cube_by_handler])
def test_a_memo_keyed_by_a_number(cube):
    def loss(x, memo=None):
        memo = {} if memo is None else memo
        return sum(cube(memo, value) + cube(memo, value) for value in x) / 2

    np.testing.assert_allclose(s2sad.grad(loss)(POINT), 3 * POINT**2)
    with pytest.raises(s2sad.UnsupportedError, match="equals another"):
        s2sad.grad(loss)(np.ones(2))
    with pytest.raises(s2sad.UnsupportedError, match="outlives the call"):
        s2sad.grad(loss)(POINT, {})


def test_a_cache_keyed_by_the_hash_of_a_number():
    cache = {}

    def loss(x):
        return sum(cache.setdefault(hash((value, "cube")), value**3) for value in x)

    loss(POINT)
    np.testing.assert_allclose(s2sad.grad(loss)(POINT), 3 * POINT**2)
    with pytest.raises(s2sad.UnsupportedError, match="same bytes"):
        s2sad.grad(loss)(np.ones(2))


class Audited(np.ndarray):
    """Doubles what each ufunc gives, and leaves functions to its base class."""

    def __array_function__(self, function, classes, args, kwargs):
        return super().__array_function__(function, classes, args, kwargs)

    def __array_ufunc__(self, ufunc, method, *operands, out=(), **options):
        plain = [np.asarray(operand) for operand in operands]
        result = 2 * getattr(ufunc, method)(*plain, **options)
        if out:
            np.asarray(out[0])[...] = result
        return out[0] if out else np.asarray(result).view(Audited)

    def __mul__(self, other):
        return super().__mul__(other)


@differentiates
def test_a_subclass_that_hands_work_to_its_base(x):
    audited = (x * x).view(Audited)
    audited += x
    wide, tall = np.broadcast_arrays(audited * x, x[:, None], subok=True)
    return np.sum(np.asarray(wide) * tall) + np.asarray(np.concatenate([audited, audited]))[5]


class Wrapper:
    """Its special methods are no plain functions, and no other attribute may be asked for."""

    def __init__(self, values):
        self.values = values

    def _scaled(self, power, factor):
        return Wrapper(self.values**power * factor)

    def __getattr__(self, name):
        raise AssertionError(name)

    __getitem__ = property(lambda self: self.values.__getitem__)
    __setitem__ = property(lambda self: self.values.__setitem__)
    __mul__ = functools.partialmethod(_scaled, 2)


@differentiates
def test_special_methods_from_descriptors(x):
    wrapper = Wrapper(np.zeros(4))
    wrapper[:] = x
    return sum(itertools.chain.from_iterable([(wrapper * x[0])[1:], [wrapper[0]]]))


OPTIONS = {
    "std with a mean": lambda a: np.std(a, axis=0, mean=np.mean(a, axis=0, keepdims=True)),
    "options by position": lambda a: a.var(0, None, None, 1, True),
    "sum from a start": lambda a: np.sum(a, axis=0, initial=a[0, 0]),
    "max from a start": lambda a: a.max(axis=1, initial=a[0, 1] + 2.5, where=a < 2),
    "rare fold": lambda a: np.logaddexp.reduce(a, axis=0, initial=0.5),
    "pad by rank": lambda a: np.pad(a, 1, "maximum") + np.pad(a, 1, mode="median"),
    "clip where": lambda a: np.clip(a, -0.5, 0.5, where=a > 0, out=2 * a),
    "matmul axes": lambda a: np.matmul(a, a, axes=[(1, 0), (0, 1), (1, 0)]),
    "matrix row": lambda a: np.asarray(np.asmatrix(a)[1]),
}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("name", OPTIONS)
def test_option(name):
    function = OPTIONS[name]
    check(lambda x: np.sum(np.sin(np.cumsum(function(x.reshape(2, 2))))))
