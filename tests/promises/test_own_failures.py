"""Second derivatives through library code, and failures that are s2sad's and not the program's."""

import functools
import sys

import numpy as np
import pytest
from scipy import optimize

import s2sad
from s2sad.driver import versions
from s2sad_rules.table import registry
from tests.promises.checks import X, close
from tests.support import recorded


def test_the_hessian_of_scipys_rosenbrock():
    close(s2sad.hessian(optimize.rosen)(X), optimize.rosen_hess(X))
    close(s2sad.hvp(optimize.rosen)(X, X), optimize.rosen_hess_prod(X, X))


class Formula:
    scale = 2.0

    def value(self, x):
        try:
            return eval("self.scale * np.sum(x**3)")
        except Exception:
            return 0.0


def test_eval_keeps_its_variables_in_a_second_derivative():
    close(s2sad.hvp(Formula().value)(X, X), 12 * X * X)


def test_closures_composed_by_reduce():
    def chained(x):
        stages = [lambda h, k=k: k * np.sin(h) for k in x]
        return functools.reduce(lambda f, g: lambda h: g(f(h)), stages)(0.4)

    s2sad.check_grad(chained, X)


def persistent(step, handled):
    def loss(x):
        for _ in range(3):
            try:
                return np.sum(step(x))
            except Exception as error:
                handled.append(error)
        return 0.0

    return loss


def test_a_crash_of_the_compiler_passes_the_users_handlers(monkeypatch):
    def cube(x):
        return x**3

    cube.__s2sad_record__ = "it is to be transformed while the call runs"

    def transform(scope, *args, original=versions.transform):
        if scope.function is cube:
            raise KeyError("a bug")
        return original(scope, *args)

    monkeypatch.setattr(versions, "transform", transform)
    handled = []
    loss = persistent(cube, handled)
    with pytest.raises(KeyError, match="a bug"):
        s2sad.grad(loss)(X)
    assert handled == []


def test_an_error_in_a_pushforward_passes_the_users_handlers(monkeypatch):
    (rule,) = registry.rules_named("numpy.exp")
    monkeypatch.setitem(rule.partials, 0, (lambda xp, out, x: out @ np.ones(5), None))
    handled = []
    with pytest.raises(ValueError, match="matmul"):
        s2sad.jvp(persistent(recorded(lambda x: np.exp(x)), handled), (X,), (X,))
    assert handled == []


def test_the_users_own_errors_are_still_handled():
    handled = []
    gradient = s2sad.grad(persistent(lambda x: x + np.ones(5), handled))(X)
    assert not gradient.any() and list(map(type, handled)) == [ValueError] * 3


class Stage:
    def __init__(self, previous):
        self.previous = previous

    def output(self, x):
        return x if self.previous is None else self.previous.output(x) + x


def test_deep_recursion_works_and_leaves_the_limit_alone():
    cascade = functools.reduce(lambda stage, _: Stage(stage), range(500), None)
    limit = sys.getrecursionlimit()
    assert s2sad.grad(cascade.output)(1.0) == 500
    assert sys.getrecursionlimit() == limit


def test_an_error_of_a_composite_alone_passes_the_users_handlers(monkeypatch):
    (rule,) = registry.rules_named("numpy.polyval")
    monkeypatch.setattr(rule, "function", lambda p, x: p[7])
    handled = []
    loss = recorded(lambda x: np.polyval(x, 2.0))
    with pytest.raises(IndexError):
        s2sad.grad(persistent(loss, handled))(X)
    assert handled == []
