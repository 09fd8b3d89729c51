import copy
import itertools

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_array_equal

from s2sad.testing import DeviceViolation, allow_host, watch_device

pytestmark = pytest.mark.filterwarnings("error")
HOST = np.array([[3.0, 1.0, 2.0], [4.0, 6.0, 5.0]])


def evaluate(statement, xp):
    scope = {"np": np, "scipy": scipy, "xp": xp, "h": HOST, "a": xp.asarray(HOST.copy())}
    scope |= {"index": xp.asarray([1, 1, 0]), "v": scope["a"][0]}
    *steps, last = statement.split(";")
    exec(";".join(steps), scope)
    return eval(last, scope)


def statements(text):
    return pytest.mark.parametrize("statement", [s.strip() for s in text.strip().splitlines()])


@statements("""
    -a + 2 ** a / 3 % 2 - np.float32(2) * abs(a)
    (np.float64(2) < a) & ~(a == 5)
    a @ a.T
    a.sum()
    a.var(1, ddof=1, keepdims=True)
    xp.argmax(a, 1)
    xp.allclose(a, 1)
    np.where(a > 2, a, 0)
    np.concatenate([a, a], axis=1)
    xp.einsum("ij,kj->ik", a, a)
    xp.arange(1, 4, dtype="f")
    xp.fft.rfft(a)
    xp.clip(a, 2, None)
    xp.multiply.outer(v, index)
    xp.add.accumulate(a)
    xp.add(a, 1, dtype="f")
    xp.asarray([a.sum(), a.max()])
    xp.take_along_axis(a, xp.argsort(a), 1)
    a[index, ..., None, ::2]
    a.take(index, axis=1)
    scipy.special.expit(a)
    b = a.T; b += 1; a
    a[:, 1:] = v[:2]; a
    a[index, 0] = 7; a
    a.sort(); a
    z = a * 1j; z.real = a; z.conj()
    np.exp(a, out=a); a
    xp.cumsum(a, 1, out=a); a
    xp.fill_diagonal(a, 0); a
    xp.put(a, index, 9); a
    xp.put_along_axis(a, index[None], -1, 0); a
    total = a.sum(); total += 1; total
""")
def test_computes_what_numpy_does(cp, statement):
    result = evaluate(statement, cp)
    assert type(result) is cp.ndarray
    assert_array_equal(cp.asnumpy(result), evaluate(statement, np), strict=True)


@pytest.mark.parametrize("name", ["add", "true_divide", "power", "maximum", "less"])
def test_promotes_as_numpy_does(cp, name):
    arrays = [np.ones(1, dtype) for dtype in "?bBilefdFD"]
    scalars = [True, 2, 2.5, 2j, np.float32(2), np.float64(2), np.int64(2)]
    for x, y in itertools.product(arrays, arrays + scalars):
        on_device = cp.asarray(y) if isinstance(y, np.ndarray) else y
        found = getattr(cp, name)(cp.asarray(x), on_device).dtype
        assert found == getattr(np, name)(x, y).dtype, (x.dtype, y)


@statements("""
    a + h
    h + a
    a * np.array(2.0)
    a + [1.0, 2.0, 3.0]
    xp.sum(h)
    xp.dot(a, h.T)
    xp.where(a > 1, a, h)
    xp.concatenate([a, h])
    xp.zeros(index.sum())
    xp.asarray([a.sum(), 1.0])
    xp.add(a, a, where=True)
    xp.add(a, a, out=h)
    index += 0.5; index
    scipy.special.erf(a * 1j)
""")
def test_refuses_host_operands_and_missing_loops(cp, statement):
    with allow_host(), pytest.raises(TypeError):
        evaluate(statement, cp)


@statements("""
    xp.asarray(["text"])
    xp.zeros(2, object)
    a.astype("datetime64[s]")
    a[:] = h; a
""")
def test_refuses_other_dtypes_and_filling_from_the_host(cp, statement):
    with pytest.raises(ValueError, match=r"Unsupported dtype|fill"):
        evaluate(statement, cp)


@statements("""
    bool(a.any())
    float(a.sum())
    complex(a.sum())
    a.sum().item()
    a.get()
    a.tolist()
    repr(a)
    f"{a.sum():.2f}"
    a[: index.sum()]
    a[a > 2]
    a[a > 2] = 0; a
    np.nonzero(a)
    a.nonzero()
    xp.where(a)
    np.unique(a)
    xp.bincount(index)
    xp.repeat(v, index)
    xp.tril_indices(3)
    xp.nanmax(a)
    xp.average(v, weights=v)
    xp.linalg.pinv(a)
    list(v)
    v[0]
    a[0, 1] = 0; a
    a[[0, 1]]
    a[np.arange(2)]
    a[index] = h[0]; a
    xp.take(a, [0])
    xp.add.at(v, index, h[0])
    xp.tril(h)
    xp.broadcast_to(v, (2, 3))[...] = 0; a
""")
def test_is_strict_unless_the_host_is_allowed(cp, statement):
    with pytest.raises(DeviceViolation):
        evaluate(statement, cp)
    with allow_host():
        evaluate(statement, cp)


@pytest.mark.parametrize("statement", ["np.vecdot(a, a)", "scipy.special.jv(1, a)"])
def test_a_ufunc_that_cupy_lacks_is_a_type_error_and_no_sync(cp, statement):
    with pytest.raises(TypeError, match="NotImplemented"):
        evaluate(statement, cp)


def test_argsort_is_always_stable(cp):
    keys = np.arange(200) % 3
    for order in (cp.argsort(cp.asarray(keys)), cp.asarray(keys).argsort()):
        assert_array_equal(cp.asnumpy(order), np.argsort(keys, kind="stable"))


def test_no_fallback_hides_a_violation():
    assert not issubclass(DeviceViolation, Exception)


def test_is_silent_on_floating_point_errors_and_poisons_empty(cp):
    with np.errstate(all="raise"):
        results = [cp.zeros(1) / 0, cp.log(-cp.ones(1)), cp.zeros(0).mean(), cp.empty(3, complex)]
    results += [cp.empty_like(cp.ones(2, "f")), cp.ndarray((2,))]
    assert all(np.isnan(cp.asnumpy(result)).all() for result in results)


def test_views_are_found_and_rebuilt_by_address(cp):
    a = cp.asarray(HOST)
    view = a.T[1:, ::-1]
    assert view.base is a and view.data.mem is a.data.mem
    assert (view.data.ptr - a.data.mem.ptr, a.data.mem.size) == (32, 512)
    rebuilt = cp.ndarray(view.shape, view.dtype, a.data + 32, view.strides)
    rebuilt[...] = 0
    assert_array_equal(cp.asnumpy(a), [[3, 0, 0], [4, 0, 0]])
    a.diagonal()[...] = 8
    assert_array_equal(cp.asnumpy(a), [[8, 0, 0], [4, 8, 0]])


def test_copies_share_nothing_and_lay_out_as_on_cupy(cp):
    host = HOST.copy()
    a = cp.asarray(host)
    copies = [a.copy(), copy.deepcopy(a), cp.array(a), a[cp.arange(2)]]
    cp.asnumpy(a)[...] = host[...] = 0
    assert not any(cp.shares_memory(a, other) for other in copies)
    assert_array_equal(cp.asnumpy(a), HOST)
    assert cp.asarray(a) is a
    assert (a.T + 1).flags.c_contiguous and cp.zeros_like(a.T).flags.f_contiguous


def test_counts_transfers(cp):
    with watch_device() as activity:
        total = (cp.asarray(HOST) * cp.full(3, 2.0)).sum()
        assert (activity.uploads, activity.syncs) == (1, 0)
        assert cp.asnumpy(cp.asarray(total)) == 42
    assert (activity.uploads, activity.syncs) == (1, 1)
