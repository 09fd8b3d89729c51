"""Where NumPy's strides choose between a view and a copy, a later write shows the same choice."""

import numpy as np
import pytest

import s2sad
from tests.loops.agreement import assert_close, normal

LAYOUTS = {
    "dense": lambda a: a[:4, :4].copy(),
    "strided": lambda a: a[::2, ::2],
    "transposed": lambda a: a[:4, :4].copy().T,
}
FORMS = {
    "contiguous": lambda y, k: np.ascontiguousarray(y),
    "contiguous rows": lambda y, k: np.ascontiguousarray(y[::k]),
    "flat transpose": lambda y, k: y.T.ravel(),
    "flat column": lambda y, k: y[:, 0].ravel(),
    "flat columns": lambda y, k: y[:, ::k].reshape(-1),
}


def written_after_the_loop(p, y, k, form):
    total, z = 0.0, form(y, k)
    for step in range(40):
        z = form(y, k)
        total += np.sum(np.sin(z * p + step))
    for factor in sorted({2, 3}):  # a set keeps this out of the kernel
        z[0] *= p * factor
    return total + np.sum(z**2) + np.sum(y**3)


def written_at_once(p, y, k, form):
    z = form(y, k)
    z[0] *= p
    return np.sum(z**2) + np.sum(y**3)


@pytest.mark.parametrize("function", [written_after_the_loop, written_at_once])
@pytest.mark.parametrize("form", FORMS)
def test_a_write_reaches_what_it_would_in_numpy(function, form):
    gradients = [s2sad.value_and_grad(function, jit=jit) for jit in (True, False)]
    for layout in LAYOUTS.values():
        for k in (1, 2):
            plain, *given = (layout(normal(8, 8)) for _ in range(3))
            value = function(1.3, plain, k, FORMS[form])
            found, expected = (
                g(1.3, y, k, FORMS[form]) for g, y in zip(gradients, given, strict=True)
            )
            assert_close((found, given[0]), ((value, expected[1]), plain))


@pytest.mark.parametrize("jit", [False, True])
def test_results_from_a_broadcast_argument_have_numpys_order(jit):
    def f(y):
        waves = np.sin(y)
        flat = waves.ravel()
        waves *= 2
        return np.sum(flat)

    y = np.broadcast_to(normal(3), (2, 3))
    assert_close(s2sad.value_and_grad(f, jit=jit)(y), (f(y), 2 * np.cos(y)))


@pytest.mark.parametrize("jit", [False, True])
def test_a_write_to_an_argument_that_overlaps_itself_is_refused(jit):
    def f(y):
        y[0, 1] = 7.0
        return np.sum(y)

    windows = np.lib.stride_tricks.sliding_window_view(np.ones(3), 2, writeable=True)
    with pytest.raises(s2sad.UnsupportedError, match="reached another way"):
        s2sad.grad(f, jit=jit)(windows)
