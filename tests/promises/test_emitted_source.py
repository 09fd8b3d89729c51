"""Emitted code can be read wherever Python shows source, and ordinary code gets a real pullback."""

import ast
import dataclasses
import inspect
import io
import pdb
import traceback

import numpy as np
import pytest

import s2sad
from tests.promises.checks import X, close, differences


def energy(x):
    stretch = x - 1.0
    return np.sum(np.tanh(stretch) ** 2)


def test_source_does_not_run_the_function():
    def f(x):
        raise AssertionError

    assert "def f_vjp" in s2sad.source(f, X)


def test_source_takes_a_plain_function_or_its_gradient():
    text = s2sad.source(energy, X)
    assert text == s2sad.source(s2sad.grad(energy), X)
    assert "# return np.sum(np.tanh(stretch) ** 2)" in text and "d_stretch" in text


@pytest.mark.parametrize("is_called", [False, True])
def test_getsource_shows_emitted_code(is_called):
    gradient = s2sad.grad(energy)
    if is_called:
        gradient(X)
    text = inspect.getsource(gradient)
    assert "def pullback" in text and text in s2sad.source(gradient)


def test_a_traceback_shows_the_emitted_line():
    gradient = s2sad.grad(lambda x, y: np.sum(x * y))
    with pytest.raises(ValueError) as raised:
        gradient(X, np.ones(5))
    frame = next(f for f in traceback.extract_tb(raised.tb) if f.filename.startswith("<s2sad"))
    assert "x * y" in frame.line
    assert frame.line == s2sad.source(gradient).splitlines()[frame.lineno - 1].strip()


def test_pdb_steps_through_the_pullback():
    gradient, shown = s2sad.grad(energy), []
    gradient(X)

    class Stepper(pdb.Pdb):
        def user_line(self, frame):
            if frame.f_code.co_name == "pullback":
                shown.append(self.format_stack_entry((frame, frame.f_lineno)))

        def user_call(self, frame, argument):
            pass

        user_return = user_exception = user_call

    Stepper(stdout=io.StringIO(), readrc=False, nosigint=True).runcall(gradient, X)
    assert any("d_stretch = " in entry for entry in shown)


class Dense:
    def __init__(self, weight):
        self.weight = weight

    @property
    def gain(self):
        return np.sum(self.weight)

    def __call__(self, x):
        return np.tanh(self.weight * x) * self.gain


class Residual(Dense):
    def __call__(self, x):
        return x + super().__call__(x)


@dataclasses.dataclass
class Particle:
    position: np.ndarray

    def energy(self):
        return np.sum(self.position**2)


LAYER, BLOCK = Dense(X), Residual(X)


def with_an_instance(x):
    return np.sum(LAYER(x))


def with_inheritance(x):
    return np.sum(BLOCK(x))


def with_a_new_instance(x):
    return Particle(np.sin(x)).energy()


def with_a_closure(x):
    def step(y):
        return y * np.cos(x)

    return np.sum(step(step(x)))


def with_nonlocal(x):
    total = 0.0

    def add(term):
        nonlocal total
        total += term * term

    for term in x:
        add(term)
    return total


def with_a_factory(x):
    def scaled(factor):
        return lambda y: factor * np.sin(y)

    return np.sum(scaled(x)(x))


def with_control_flow(x):
    total, count = 0.0, 0
    while True:
        count += 1
        match count:
            case 1:
                continue
            case 4:
                break
        for item in [value**count for value in x if value > 0]:
            total += item
        if total > 100:
            return total
    return total


@pytest.mark.parametrize(
    "f",
    [
        with_an_instance,
        with_inheritance,
        with_a_new_instance,
        with_a_closure,
        with_nonlocal,
        with_a_factory,
        with_control_flow,
    ],
)
def test_ordinary_code_gets_a_structured_pullback(f):
    close(s2sad.grad(f)(X), differences(f, X), rtol=1e-6)
    tree = ast.parse(s2sad.source(f, X))
    entry = next(node for node in tree.body if isinstance(node, ast.FunctionDef))
    assert "pullback" in [node.name for node in entry.body if isinstance(node, ast.FunctionDef)]
