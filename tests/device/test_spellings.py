"""However a function names its library and reaches its arrays, it runs on their device."""

import dataclasses
import importlib
import math

import numpy as np
import pytest

import s2sad
from s2sad.testing import allow_host, watch_device
from tests.device.programs import assert_same, check
from tests.rules.harness import is_at_least
from tests.support import recorded

X = np.array([0.3, -1.2, 0.8])
MATRIX = np.array([[2.0, 0.3, 0.1], [0.3, 1.5, -0.2], [0.1, -0.2, 1.0]])
BUCKETS = np.array([1, 0, 1])


@pytest.fixture(params=["explicit", "recorded"])
def form(request):
    return recorded if request.param == "recorded" else lambda function: function


def assert_stays_on_device(activity):
    assert (activity.syncs, activity.uploads) == (0, 0)


def written_with(xp):
    def loss(x):
        totals = xp.zeros(2)
        xp.add.at(totals, xp.arange(3) % 2, xp.sin(x))
        return xp.sum(totals**2) + xp.linalg.slogdet(xp.outer(x, x) + xp.eye(3))[1]

    return loss


def test_cupy_by_name(device, form):
    for activity in check(device, form(written_with(device.xp)), X, model=written_with(np)):
        assert_stays_on_device(activity)


@pytest.mark.parametrize("route", ["protocol", "get_array_module"])
def test_a_namespace_that_the_function_looks_up(device, form, route):
    lookup = device.xp.get_array_module

    def loss(x):
        xp = x.__array_namespace__() if route == "protocol" else lookup(x)
        weights = xp.linspace(1.0, 2.0, 3, dtype=x.dtype, device=x.device)
        factor = xp.linalg.cholesky(xp.outer(x, x) + xp.eye(3), upper=True)
        return xp.sum(xp.vecdot(factor, weights) * xp.asarray(x, device=x.device))

    for activity in check(device, form(loss), X):
        assert_stays_on_device(activity)


def test_cupyx_scipy(device, form):
    def using(special, linalg):
        def loss(x, a):
            solution = linalg.solve_triangular(a, special.erf(x), lower=True)
            return special.logsumexp(solution) + np.sum(special.softmax(x) * special.expit(x))

        return loss

    ours, theirs = (
        using(*(importlib.import_module(f"{root}.{name}") for name in ("special", "linalg")))
        for root in ("cupyx.scipy", "scipy")
    )
    assert_stays_on_device(check(device, form(ours), X, MATRIX, model=theirs)[1])


def test_blank_arrays_need_no_upload(device, form):
    def loss(x):
        rows = np.zeros((2, 3))
        rows[1] = x
        return np.sum((rows + np.ones(3)) @ np.eye(3) * np.full(3, 2.0) * x)

    for activity in check(device, form(loss), X):
        assert_stays_on_device(activity)


def test_other_arrays_are_uploaded_where_they_meet_the_device(device, form):
    def loss(x):
        total = 0.0
        for time in np.linspace(0.0, 1.0, 3):
            if time > 0.2:  # still a host scalar
                total = total + np.sum(np.sin(time * x) * np.arange(3.0) * [1, 2, 3])
        return total + np.sum(np.take(x, [0, 0, 2]) ** 3)

    assert_stays_on_device(check(device, form(loss), X)[1])


def profile(count):
    return np.sin(np.linspace(0.0, 3.0, count))


def test_an_array_that_device_values_are_written_into(device):
    def loss(x):
        field, table = profile(5), np.arange(6.0).reshape(2, 3)
        for _ in range(2):
            field[1:-1] += x * field[2:]
        table[0] *= x
        return np.sum(field**2) + np.sum(table**2)

    assert_stays_on_device(check(device, loss, X)[1])


def test_single_elements(device, form):
    def loss(x):
        first, _, last = x
        y = x * x
        y[1] = first * last
        return np.sum(np.array([[y[0], 1.0], [y[1], last]]) ** 3)

    for activity in check(device, form(loss), X):
        assert_stays_on_device(activity)


def test_a_python_number_costs_one_download(device, form):
    def loss(x, rate):
        x = x.copy()
        for _ in range(4):
            x[0] += 0.5 * rate
            x[1:] *= np.cos(rate)
        return np.sum(x**2)

    backward = check(device, form(loss), X, 0.7)[1]
    assert backward.syncs <= 1 and backward.uploads == 0


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_single_precision_is_kept(device, form, dtype):
    def loss(z, r):
        return np.sum(np.abs(np.exp(1j * r[:, None]) * z + 0.5) ** 2)

    check(device, form(loss), X.astype(dtype), X.astype(np.float32), tolerance=1e-5)


def test_nested_arguments(device, form):
    def loss(parameters):
        factor = np.linalg.cholesky(parameters["a"] + np.eye(3), upper=True)
        return np.sum(factor @ parameters["rows"][0])

    for activity in check(device, form(loss), {"a": MATRIX, "rows": [X], "count": 3}):
        assert_stays_on_device(activity)


@dataclasses.dataclass
class Data:
    matrix: object
    buckets: object


class Hidden:
    """The compiler cannot see what this holds before the function runs."""

    __slots__ = ("buckets", "matrix")

    def __init__(self, matrix, buckets):
        self.matrix, self.buckets = matrix, buckets


def through_closure(matrix, buckets):
    def loss(scale):
        factor = np.linalg.cholesky(scale * matrix + np.eye(3), upper=True)
        totals = np.ones(2)
        np.multiply.at(totals, buckets, np.diag(factor))
        return np.sum(totals**2)

    return loss


def through_object(data):
    def loss(scale):
        factor = np.linalg.cholesky(scale * data.matrix + np.eye(3), upper=True)
        totals = np.ones_like(factor[0])
        np.multiply.at(totals, data.buckets, np.diag(factor))
        return np.sum(totals**2)

    return loss


ROUTES = {
    "closure": through_closure,
    "dataclass": lambda *arrays: through_object(Data(*arrays)),
    "slots": lambda *arrays: through_object(Hidden(*arrays)),
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_device_arrays_that_are_no_arguments(device, form, route):
    loss = route(device.upload(MATRIX), device.upload(BUCKETS))
    check(device, form(loss), 0.7, model=route(MATRIX, BUCKETS))


def test_a_function_with_no_other_need_of_the_run_time(device):
    def over(matrix):
        return lambda scale: np.sum(np.linalg.cholesky(scale * matrix, upper=True))

    check(device, over(device.upload(MATRIX)), 0.7, model=over(MATRIX))


@pytest.mark.parametrize("holder", [Data, Hidden])
def test_host_parameters_with_device_data(device, form, holder):
    """As an optimiser of SciPy's calls it."""

    def over(data):
        def loss(theta):
            penalty = np.sum((theta - np.ones(3)) ** 2) + theta @ X
            kernel = np.exp(theta[0]) * data.matrix + theta[1] ** 2 * np.eye(3)
            return np.sum(np.linalg.cholesky(kernel) @ np.tanh(theta)) * penalty

        return loss

    loss = over(holder(device.upload(MATRIX), None))
    value, gradient = s2sad.value_and_grad(form(loss))(X)
    assert type(gradient) is np.ndarray
    assert_same(device, [value, gradient], s2sad.value_and_grad(over(Data(MATRIX, None)))(X))


def test_a_function_that_uploads_and_downloads(device, form):
    def using(upload, download):
        def loss(theta):
            x = upload(theta)
            factor = np.linalg.cholesky(np.outer(x, x) + np.eye(3), upper=True)
            return np.sum(np.sin(download(factor)) @ X)

        return loss

    found = s2sad.value_and_grad(form(using(device.xp.asarray, device.xp.asnumpy)))(X)
    assert_same(device, found, s2sad.value_and_grad(using(np.asarray, np.asarray))(X))


def test_a_number_that_is_read_on_the_host(device, form):
    def loss(x):
        size = float(np.sum(x**2))
        return size * np.sum(x) if size > 1 else size

    check(device, form(loss), X, forward=allow_host())


def test_device_arrays_that_go_unused_leave_a_call_on_the_host(device, form):
    data = Data(MATRIX, device.upload(BUCKETS))

    def loss(x):
        totals = np.zeros(3)
        totals += data.matrix @ x
        return np.sum(totals**2)

    with watch_device() as activity:
        value, gradient = s2sad.value_and_grad(form(loss))(X)
    assert not activity.log
    assert isinstance(value, float)
    np.testing.assert_allclose(gradient, 2 * MATRIX @ MATRIX @ X)


def accumulates_without_axes(x):
    total, scale = np.zeros(()), np.array(1.3)
    total += np.sum(x**2)
    scale *= total
    return scale * x[0]


def test_an_array_without_axes_is_updated_in_place(device):
    check(device, accumulates_without_axes, X)


def puts_itself(x):
    y = x * 2
    np.put(y, [2, 0, 2], y)
    return np.sum(y * x)


def divides_by_a_python_number(x):
    y, length = x * x, 2.0
    length /= math.hypot(x[2], 1.0)
    y *= math.hypot(x[1], 1.0)
    return np.sum(y) * length * math.lgamma(x[0])


def masks_a_constant(x):
    weights, fill = np.ones(3), np.full(3, 2.0)
    np.multiply(fill, fill, out=weights, where=x > 0)
    return np.sum(weights * x)


@pytest.mark.parametrize("loss", [puts_itself, divides_by_a_python_number, masks_a_constant])
def test_writes_that_cupy_does_otherwise(device, form, loss):
    if loss is puts_itself and not is_at_least(np, "2.1"):
        pytest.skip("this NumPy reads what `put` has just written")
    check(device, form(loss), X, forward=allow_host())


def test_a_draw_on_the_device_is_a_constant(device, form):
    draws = []

    def loss(x):
        draws.append(device.xp.random.rand(3))
        return np.sum(x * draws[-1])

    gradient = s2sad.grad(form(loss))(device.upload(X))
    np.testing.assert_array_equal(*map(device.xp.asnumpy, [gradient, *draws]))
