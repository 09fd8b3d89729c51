"""Bad input gives a clear error, and a refusal names its line."""

import collections
import struct
import traceback
import types

import numpy as np
import pytest

import s2sad
from tests.promises.checks import X, line_with


@pytest.mark.parametrize(
    ("f", "argument", "remedy"),
    [
        (lambda x: x, X, "sum it, or use vjp"),
        (lambda x: x[:0], X, "sum it, or use vjp"),
        (lambda x: x * 1j, 1.0, r"\.real"),
        (lambda x: (x, x), 1.0, "has_aux"),
        (lambda x: None, 1.0, "NoneType"),
        (lambda x: np.sum(x), np.arange(3), r"astype\(float\)"),
        (lambda x: x[0], collections.deque([1.0]), "deque.*object of your own"),
        (lambda x: x.a, types.SimpleNamespace(a=1.0, b={2.0}), "set.*object of your own"),
    ],
)
def test_a_type_error_names_the_remedy(grad, f, argument, remedy):
    with pytest.raises(TypeError, match=remedy):
        grad(f)(argument)


@pytest.mark.parametrize("argnums", [2, -3, "z", 0.0, True, None, (0, 0), (0, "x")])
def test_bad_argnums(argnums):
    with pytest.raises(TypeError, match="argnums"):
        s2sad.grad(lambda x, y: x * y, argnums)(1.0, 2.0)


def test_other_misuse():
    with pytest.raises(TypeError, match="expected a function"):
        s2sad.grad(3.0)
    with pytest.raises(TypeError, match=r"\(loss, aux\)"):
        s2sad.grad(lambda x: x, has_aux=True)(1.0)
    with pytest.raises(TypeError, match="missing 1 required positional argument: 'y'"):
        s2sad.grad(lambda x, y: x * y)(1.0)
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        s2sad.vjp(lambda x: x * x, X)[1](np.ones(2))
    with pytest.raises(TypeError, match="nested like"):
        s2sad.vjp(lambda x: (x, x), X)[1](X)


def mismatched(x):
    return x + np.ones(5)


def calls_mismatched(x):
    return np.sum(mismatched(x))


def test_the_users_own_error_is_unchanged_and_leads_to_their_line(grad):
    with pytest.raises(ValueError) as plain:
        calls_mismatched(X)
    with pytest.raises(ValueError) as raised:
        grad(calls_mismatched)(X)
    assert raised.value.args == plain.value.args
    lines = [f.lineno for f in traceback.extract_tb(raised.tb) if f.filename == __file__]
    assert lines[-2:] == [line_with(calls_mismatched, "np.sum"), line_with(mismatched, "np.ones")]


def through_bytes(x):
    return struct.unpack("d", struct.pack("d", x))[0]


def calls_through_bytes(x):
    y = 2 * x
    return through_bytes(y) + x


def test_a_refusal_has_the_place_the_line_the_callers_the_cause_and_a_way_out(grad):
    with pytest.raises(s2sad.UnsupportedError) as raised:
        grad(calls_through_bytes)(1.0)
    cause, *chain, way_out = str(raised.value).splitlines()
    assert "pack" in cause and "no derivative rule" in cause
    assert f"test_errors.py:{line_with(through_bytes, 'struct.pack')}" in chain[0]
    assert 'struct.pack("d", x)' in chain[1]
    assert f"test_errors.py:{line_with(calls_through_bytes, '(y)')}" in chain[2]
    assert "NumPy" in way_out or "register_vjp" in way_out


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_a_handler_cannot_swallow_a_refusal(grad, caught):
    def f(x):
        try:
            return through_bytes(x)
        except caught:
            return x

    with pytest.raises(s2sad.UnsupportedError):
        grad(f)(1.0)


def test_what_no_differentiated_value_reaches_is_not_refused(grad):
    assert grad(lambda x, y: x * through_bytes(y))(1.0, 3.0) == 3.0
    assert grad(lambda x: x if x > 0 else through_bytes(x))(1.0) == 1.0


def test_unsupported_syntax():
    async def f(x):
        return x

    with pytest.raises(s2sad.UnsupportedError, match=f"errors.py:{line_with(f, 'async')}"):
        s2sad.grad(f)(1.0)


def test_a_function_without_source(grad):
    with pytest.raises(s2sad.UnsupportedError, match="source"):
        grad(eval("lambda x: x * x"))(1.0)


def test_a_source_that_changed_on_disk(grad, module_from, tmp_path):
    module = module_from("def f(x):\n    return 2.0 * x\n")
    (tmp_path / "model.py").write_text("def f(x):\n    return 3.0 * x\n")
    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)changed on disk.*model\.py:1"):
        grad(module.f)(1.0)
