"""The device namespace gives NumPy's results, with no upload and no wait for the device."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.special
from numpy.lib.stride_tricks import as_strided

import s2sad
from s2sad.testing import fake_device, watch_device
from s2sad.testing.fake_cupy.modules import with_namespace
from s2sad_rules.arrays.namespaces import namespace
from s2sad_rules.device import counterpart
from s2sad_rules.table import registry
from tests.rules.harness import is_at_least
from tests.rules.reference import leaves, mapped

rng = np.random.default_rng(0)
X = rng.standard_normal((3, 4))
Z = X + 1j * rng.standard_normal((3, 4))
STACK = rng.standard_normal((2, 3, 3)) + 1j * rng.standard_normal((2, 3, 3)) + 6 * np.eye(3)
MASK = np.array([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 0, 1]], bool)
GAPS = np.where(MASK, X, np.nan) * np.array([1, 1, 1, np.nan])
DATA = {"x": X, "z": Z, "stack": STACK, "mask": MASK, "gaps": GAPS, "index": np.array([5, -7, 1])}

CALLS = """
xp.sum(2.0)
xp.broadcast_to(2.0, (2,))
xp.reshape(1j, shape=(1, 1))
xp.asarray(2, dtype=xp.float32)
xp.asarray([x.sum(), 2.0])
xp.array([[1.0, z.sum()], [x.max(), 0]])
xp.stack([x.sum(), 2.0])
xp.add(x.sum(), [x.sum(), 1.0])
xp.where(True, x, 0)
xp.where(mask, x.astype("f"), 2.0)
xp.zeros(2, device=x.device)
xp.full((2, 4), x[0])
xp.full(4, x[:1])
xp.full_like(x, x.sum())
xp.clip(x, min=-0.5)
xp.clip(x.astype("f"), -0.5, 0.5)
xp.clip(x, None, x[0])
xp.argsort(mask, stable=True)
xp.sort(x, axis=0, kind="mergesort")
xp.vecdot(z, x[:, :1], axis=0)
xp.matvec(stack, z[:, 0])
xp.vecmat(z[:, 0], stack)
xp.unstack(x[0])
xp.block([[x, x[:, :1]], [x[0], 1.0]])
xp.take(x, index, axis=1, mode="clip")
xp.take(x, index, axis=1, mode="wrap")
xp.take_along_axis(x, index[:, None] % 4)
xp.sum(x, axis=0, where=mask, initial=2.0)
xp.prod(z, where=mask, keepdims=True)
xp.max(x, axis=1, where=mask, initial=-0.1)
xp.min(x[:0], axis=0, initial=3.0)
xp.nanmax(gaps, axis=0)
xp.nanmin(gaps, axis=0, initial=0.0)
xp.nansum(gaps, where=~mask)
xp.all(x > 0, axis=0, where=mask)
xp.any(x > 1, where=~mask)
xp.mean(z, axis=1, where=mask)
xp.nanmean(gaps, axis=1, where=mask)
xp.var(z, axis=1, where=mask, correction=1)
xp.std(x, correction=1)
xp.std(x, axis=0, mean=x[:1])
xp.count_nonzero(mask, axis=1, keepdims=True)
xp.average(z, axis=0, weights=x[:, 0], returned=True)
xp.add(x, 1.0, out=x * 0, where=mask)
xp.subtract.outer(x[0], 2.0)
xp.add.reduce(x, axis=1, initial=1.0)
xp.maximum.reduce(x)
xp.fmin.reduce(gaps, axis=(0, 1), keepdims=True)
xp.logaddexp.reduce(x, axis=1, where=mask)
xp.hypot.reduce(x, initial=1.0)
xp.minimum.accumulate(x, axis=1)
xp.logaddexp.accumulate(x)
xp.multiply.accumulate(z)
xp.linalg.cholesky(stack, upper=True)
xp.linalg.solve(stack, x)
xp.linalg.solve(stack[0].real, z[:, 0])
xp.linalg.slogdet(stack).logabsdet
xp.linalg.eigh(stack, "u").eigenvalues
xp.linalg.qr(z).R
xp.linalg.svd(stack, hermitian=True).S
xp.linalg.svdvals(z)
xp.linalg.pinv(z, rtol=0.5)
xp.linalg.pinv(stack, hermitian=True)
xp.linalg.matrix_rank(z, rtol=0.5)
xp.linalg.multi_dot([stack[0], x, z[0]])
xp.linalg.matrix_norm(stack, ord="nuc", keepdims=True)
xp.linalg.matrix_norm(stack, ord=1)
xp.linalg.vector_norm(stack, axis=(0, 2), ord=3, keepdims=True)
xp.linalg.trace(stack, offset=1)
xp.linalg.outer(x[0], z[0])
xp.fft.rfft(x, axis=0)
""".strip().splitlines()
SINCE = {
    "xp.reshape(1j, shape=(1, 1))": "2.1",
    "xp.clip(x, min=-0.5)": "2.1",
    "xp.unstack(x[0])": "2.1",
    "xp.matvec(stack, z[:, 0])": "2.2",
    "xp.vecmat(z[:, 0], stack)": "2.2",
    "xp.take_along_axis(x, index[:, None] % 4)": "2.3",
}


def assert_same(device, found, expected):
    for ours, theirs in zip(leaves(found), leaves(expected), strict=True):
        ours = device.download(ours)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12)


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("call", CALLS)
def test_gives_numpys_result(device, call):
    if not is_at_least(np, SINCE.get(call, "2.0")):
        pytest.skip(f"NumPy takes this call since {SINCE[call]}")
    arrays = {name: device.upload(value) for name, value in DATA.items()}
    with watch_device() as activity:
        found = eval(call, {"xp": namespace(arrays["x"]), **arrays})
    assert (activity.syncs, activity.uploads) == (0, 0)
    assert_same(device, found, eval(call, {"xp": np, **DATA}))


@pytest.mark.parametrize(
    ("name", "callee", "args", "kwargs"),
    [
        ("ndarray.sum", np.ndarray.sum, (X,), {"initial": 1.0}),
        ("numpy.linalg.cholesky", np.linalg.cholesky, (STACK,), {"upper": True}),
        ("numpy.float32", np.float32, (X,), {}),
        ("numpy.lib.stride_tricks.as_strided", as_strided, (X, (2,), (16,)), {"writeable": False}),
        ("scipy.fft.fft", scipy.fft.fft, (X,), {"workers": 2}),
        ("scipy.special.softplus", getattr(scipy.special, "softplus", None), (X,), {}),
        ("scipy.special.logsumexp", scipy.special.logsumexp, (X,), {"axis": 0}),
        ("scipy.linalg.cholesky", scipy.linalg.cholesky, (STACK[0],), {}),
        ("scipy.linalg.cho_solve", scipy.linalg.cho_solve, ((STACK[0], True), X), {}),
        ("scipy.linalg.solve_triangular", scipy.linalg.solve_triangular, (STACK.real, Z), {}),
        ("scipy.linalg.solve", scipy.linalg.solve, (STACK, X), {}),
        ("scipy.linalg.expm", scipy.linalg.expm, (STACK / 4,), {}),
        ("scipy.linalg.expm", scipy.linalg.expm, (STACK[0].T * 9j,), {}),
        ("scipy.linalg.expm", scipy.linalg.expm, (np.cos(np.arange(400.0)).reshape(20, 20),), {}),
        ("scipy.linalg.pinv", scipy.linalg.pinv, (Z,), {"atol": 1.5}),
    ],
)
def test_counterparts(device, name, callee, args, kwargs):
    is_stack = name.startswith("scipy.linalg.solve") and not is_at_least(scipy, "1.16")
    if callee is None or is_stack:
        pytest.skip("this SciPy lacks it")
    function = counterpart(name, callee)
    moved = mapped(device.upload, args)
    with watch_device() as activity:
        found = function(*moved, **kwargs)
    assert (activity.syncs, activity.uploads) == (0, 0)
    assert_same(device, found, callee(*args, **kwargs))
    np.testing.assert_array_equal(function(*args, **kwargs), callee(*args, **kwargs))


def test_delete_does_not_wait(device):
    x = device.upload(X)
    with watch_device() as activity:
        found = namespace(x).delete(x, [0, -1], axis=1)
    assert activity.syncs == 0
    assert_same(device, found, X[:, 1:3])


def test_a_name_that_needs_no_help_keeps_its_callee():
    assert counterpart("ndarray.reshape", np.ndarray.reshape) is np.ndarray.reshape


def test_a_function_with_no_version_says_so(device):
    def loss(bands):
        return np.sum(scipy.linalg.solve_banded((1, 1), bands, bands[0]))

    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)CuPy has no `scipy.*test_namespace.py:"):
        s2sad.grad(loss)(device.upload(X))


def test_a_host_array_is_not_uploaded_unasked(device):
    x = device.upload(X)
    with pytest.raises(TypeError):
        namespace(x).multiply(x, X)
    with pytest.raises(TypeError, match="host array"):
        namespace(x).add.at(X.copy(), [0], x[0])


def test_its_functions_have_numpys_rules(device):
    xp = namespace(device.upload(X))
    found = map(registry.name_of, [xp.sum, xp.multiply.at, xp.linalg.cholesky, xp.concat])
    assert list(found) == list(
        map(registry.name_of, [np.sum, np.multiply.at, np.linalg.cholesky, np.concat])
    )


def test_an_array_that_names_cupy_itself_gets_the_same_namespace():
    with fake_device() as cupy:
        x = cupy.asarray(X)
        assert namespace(with_namespace(x)) is namespace(x)


def test_a_matrix_that_is_not_positive_definite_gives_nan(device):
    stack = device.upload(np.array([[[1.0, 2], [2, 1]], [[4, 2], [2, 2]]]))
    with watch_device() as activity:
        factors = namespace(stack).linalg.cholesky(stack)
    assert activity.syncs == 0
    np.testing.assert_array_equal(device.download(factors), [[[np.nan] * 2] * 2, [[2, 0], [1, 1]]])


@pytest.mark.parametrize("last_pivot", [-3.0, 1.0])
def test_an_unfinished_factor_is_noticed(monkeypatch, last_pivot):
    with fake_device() as cupy:
        a = cupy.asarray([[1.0, 2], [2, 1]])
        unfinished = cupy.asarray([[1.0, 0], [2, last_pivot]])
        monkeypatch.setattr(cupy.linalg, "cholesky", lambda a: unfinished)
        assert np.isnan(cupy.asnumpy(namespace(a).linalg.cholesky(a))).all()


def test_importing_the_rules_loads_no_optional_library():
    script = """if True:
        import sys, s2sad_rules.device, s2sad_rules.table.registry
        s2sad_rules.table.registry.refresh()
        print({"cupy", "scipy", "s2sad", "s2sad_rules.device.cupy_namespace"} & set(sys.modules))
    """
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert found.stdout == "set()\n", found.stderr
