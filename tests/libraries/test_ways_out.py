"""A refusal names the user's own line and a way out, and that way works."""

import io
import struct
import sys
import types

import numpy as np
import pytest

import s2sad
from s2sad.driver import progress
from tests.language.checks import POINT, check, differences


def opaque(x):
    """The same numbers, by a way that cannot be followed."""
    return np.array(struct.unpack(f"{x.size}d", bytes(memoryview(x.copy()))))


@s2sad.register_differences
def kernel(x, power, *, scale=1.0):
    return {"powers": scale * opaque(x) ** power, "count": x.size}


@s2sad.register_differences
def fill(x, out):
    out[:] = np.cumsum(opaque(x) ** 2)
    x *= 2


def filled(x):
    y, out = np.sin(x), np.zeros(4)
    fill(y, out)
    return out @ y


def with_keyword(x):
    return kernel(np.sin(x), 3, scale=x[0])["powers"] @ x


@pytest.mark.parametrize("program", [with_keyword, filled])
def test_differences_in_both_modes(program):
    check(program)
    _, tangent = s2sad.jvp(program, (POINT,), (POINT**2,))
    np.testing.assert_allclose(tangent, differences(program, POINT) @ POINT**2, rtol=1e-6)


def test_differences_of_differences():
    product = s2sad.hvp(lambda x: kernel(x, 3)["powers"].sum())(POINT, np.ones(4))
    np.testing.assert_allclose(product, 6 * POINT, rtol=1e-4)


def test_a_buffer_that_holds_the_result_already():
    out = np.cumsum(POINT**2)
    gradient = s2sad.grad(lambda x: fill(x.copy(), out) or out[-1])(POINT)
    np.testing.assert_allclose(gradient, 2 * POINT, rtol=1e-8)


@pytest.mark.parametrize("point", [0.0, 1e-13, 3e7])
def test_the_step_suits_the_point(point):
    shifted = s2sad.register_differences(lambda x: (x + 1) ** 2)
    assert s2sad.grad(lambda x: shifted(x))(point) == pytest.approx(2 * (point + 1), rel=1e-6)


def test_a_tiny_argument_gets_a_tiny_step():
    logarithm = s2sad.register_differences(lambda x: np.log(x))
    assert s2sad.grad(lambda x: logarithm(x))(1e-13) == pytest.approx(1e13, rel=1e-7)


def test_complex_arguments():
    twisted = s2sad.register_differences(lambda z: z * np.conj(z) ** 2)
    expected = s2sad.grad(lambda z: np.imag(z * np.conj(z) ** 2))(1 + 2j)
    assert s2sad.grad(lambda z: np.imag(twisted(z)))(1 + 2j) == pytest.approx(expected, rel=1e-8)


def test_what_differences_cannot_serve():
    generator = np.random.default_rng(0)
    noisy = s2sad.register_differences(lambda x: x + generator.normal())
    with pytest.raises(s2sad.UnsupportedError, match="different results"):
        s2sad.grad(lambda x: noisy(x))(1.0)
    with pytest.raises(s2sad.UnsupportedError, match="other than as an argument"):
        s2sad.grad(lambda x: kernel(POINT, 2, scale=lambda: x))(1.0)
    with pytest.raises(TypeError, match="takes a function"):
        s2sad.register_differences("erf")


def test_explain_names_what_is_differenced():
    assert "kernel` is differentiated by differences" in s2sad.explain(with_keyword, POINT)
    assert "differences" not in s2sad.explain(lambda x: x.sum(), POINT)


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A package whose public function is defined in a private module."""
    home = tmp_path / "site-packages" / "optics"
    home.mkdir(parents=True)
    (home / "__init__.py").write_text("from optics._core import focus\n")
    (home / "_core.py").write_text(
        "import struct\n\ndef focus(x):\n    return 2 * _kernel(x)\n\n"
        "def _kernel(x):\n    return struct.unpack('d', struct.pack('d', x))[0] ** 2\n"
    )
    monkeypatch.syspath_prepend(home.parent)
    yield __import__("optics")
    del sys.modules["optics"], sys.modules["optics._core"]


def test_a_refusal_inside_a_library(library):
    def loss(x):
        return library.focus(x)

    with pytest.raises(s2sad.UnsupportedError) as refusal:
        s2sad.grad(loss)(3.0)
    first, place, line, *rest = str(refusal.value).splitlines()
    assert "within `optics.focus`" in first
    assert __file__ in place and line.strip() == "return library.focus(x)"
    assert "_core.py:7, in _kernel" in rest[2] and "register_differences(optics.focus)" in rest[-1]
    s2sad.register_differences(library.focus)
    assert s2sad.grad(loss)(3.0) == pytest.approx(12)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_first_call_says_what_it_does(monkeypatch, is_terminal):
    clock, screen = iter([10.0, 12.0, 14.0, 15.0, 100.0]), io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(progress, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(sys, "stderr", screen)
    reporter = progress._Progress()
    for _ in range(5):
        reporter.note(opaque)
    assert screen.getvalue().count("opaque` (3 functions") == is_terminal
    assert screen.getvalue().count("\n") == is_terminal
