"""What programs written for CuPy use beyond NumPy's names."""

import importlib

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse

import s2sad
from s2sad.testing import allow_host
from tests.device.programs import assert_same, check

rng = np.random.default_rng(0)
X, IMAGE = rng.standard_normal(4), rng.standard_normal((6, 5))
BUCKETS = np.array([1, 0, 1, 2])
SPARSE = scipy.sparse.csr_matrix(np.triu(rng.standard_normal((3, 4))))


def test_an_array_that_came_through_dlpack(device):
    def loss(x, work):
        work[...] = np.sin(x)
        work[1:] *= x[:-1]
        return np.sum(work**2)

    x = rng.standard_normal((24, 24))
    work = device.xp.from_dlpack(device.upload(np.zeros_like(x)))
    gradient = s2sad.grad(loss)(device.xp.from_dlpack(device.upload(x)), work)
    assert_same(device, gradient, s2sad.grad(loss)(x, np.zeros_like(x)))


def test_a_view_beyond_what_is_known_of_borrowed_memory_is_refused(device):
    whole = device.xp.from_dlpack(device.upload(np.zeros((24, 24))))
    first, last = (type(whole)((24,), float, row.data) for row in (whole[0], whole[-1]))

    def loss(x, first, last):
        first[...] = x
        last[...] = 2 * x
        return np.sum(first * last)

    with pytest.raises(s2sad.UnsupportedError, match="beyond the known extent"):
        s2sad.grad(loss)(device.upload(np.ones(24)), first, last)


def test_a_fused_function(device):
    def around(decorator, xp):
        @decorator
        def bump(x, y):
            return xp.exp(-x * x) * y

        return lambda x: xp.sum(bump(x, bump(x, 2.0)))

    check(device, around(device.xp.fuse(), device.xp), X, model=around(lambda f: f, np))


@pytest.mark.parametrize(("name", "ufunc"), [("add", np.add), ("max", np.maximum)])
def test_a_scatter(device, name, ufunc):
    def around(update, xp):
        def loss(x, buckets):
            totals = xp.full(3, 0.1)
            update(totals, buckets, x * x)
            return xp.sum(xp.sin(totals))

        return loss

    update = getattr(importlib.import_module("cupyx"), f"scatter_{name}")
    check(device, around(update, device.xp), X, BUCKETS, model=around(ufunc.at, np), argnums=(0,))


def test_a_constant_sparse_matrix_stays_on_the_device(device):
    def around(matrix):
        return lambda x: np.sum(np.sin(matrix.T.dot(matrix @ x)))

    matrix = importlib.import_module("cupyx.scipy.sparse").csr_matrix(SPARSE)
    for activity in check(device, around(matrix), X, model=around(SPARSE)):
        assert activity.syncs == activity.uploads == 0
    found = s2sad.jvp(around(matrix), (device.upload(X),), (device.upload(X),))
    assert_same(device, found, s2sad.jvp(around(SPARSE), (X,), (X,)))


def test_a_sparse_matrix_of_differentiated_entries(device):
    def around(sparse, xp):
        def loss(x, rows):
            matrix = sparse.csr_matrix((x * x, (rows, xp.arange(4))), shape=(3, 4))
            return xp.sum(xp.sin(matrix @ x))

        return loss

    loss = around(importlib.import_module("cupyx.scipy.sparse"), device.xp)
    check(device, loss, X, BUCKETS, model=around(scipy.sparse, np), argnums=(0,))


FILTERS = {
    "gaussian": lambda nd, xp, image: nd.gaussian_filter(image, 0.6),
    "laplace": lambda nd, xp, image: nd.laplace(image, mode="wrap"),
    "convolve": lambda nd, xp, image: nd.convolve(image, image[:3, :2], mode="constant"),
    "maximum": lambda nd, xp, image: nd.maximum_filter(image, 3),
    "resample": lambda nd, xp, image: nd.map_coordinates(image, xp.abs(image[:2]), order=1),
    "shift": lambda nd, xp, image: nd.shift(image, 0.3, mode="mirror"),
}


@pytest.mark.parametrize("library", ["scipy", "cupyx.scipy"])
@pytest.mark.parametrize("apply", FILTERS.values(), ids=FILTERS)
def test_an_image_filter(any_device, library, apply):
    def around(nd, xp):
        return lambda image: xp.sum(xp.sin(apply(nd, xp, image)))

    loss = around(importlib.import_module(f"{library}.ndimage"), any_device.xp)
    check(any_device, loss, IMAGE, model=around(scipy.ndimage, np), forward=allow_host())


@pytest.mark.parametrize("name", ["normal", "laplace", "uniform"])
def test_a_draw_is_moved_and_scaled(device, name):
    random, x = device.xp.random, device.upload(X)
    draw = getattr(random, name)

    def sample(x):
        return draw(x, x + 3.0, size=4)

    random.seed(1)
    with allow_host():
        plain = device.download(sample(x))
    random.seed(1)
    value, pullback = s2sad.vjp(sample, x)
    slopes = np.ones(4) if name == "uniform" else 1 + (plain - X) / (X + 3)
    assert_same(device, [value, pullback(device.xp.ones(4))], [plain, slopes])
