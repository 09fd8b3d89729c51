"""What installed packages do around their mathematics: validate, forward and generate code."""

import functools
import inspect
import statistics

import numpy as np
import pytest

import s2sad
from tests.language.checks import POINT, check, differentiates


def validated(function):
    signature = inspect.signature(function)

    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            if inspect.getattr_static(value, "__array__", None) and not np.isfinite(value).all():
                raise ValueError(f"{name} is not finite: {value!r}")
        wrapper.calls += 1
        return function(*bound.args, **bound.kwargs)

    wrapper.calls = 0
    return wrapper


@validated
def objective(values, /, scale=2.0, *terms, old_name="unused", **options):
    if not (isinstance(old_name, str) and old_name == "unused"):
        if values is not None:
            raise TypeError("give the values once")
        else:
            values = old_name
    xp = values.__array_namespace__()
    return float(scale) * xp.sum(xp.asarray(values) ** 2).item() * sum(terms) * options["gain"]


@differentiates
def test_validation_and_argument_binding(x):
    return objective(x, x[0], x[1], x[2], gain=x[3])


class Tripling:
    """A decorator that poses as the function it wraps."""

    __class__ = property(lambda self: type(self.wrapped))

    def __init__(self, wrapped):
        self.wrapped = wrapped

    def __getattr__(self, name):
        return getattr(self.wrapped, name)

    def __call__(self, *args):
        return 3 * self.wrapped(*args)


@Tripling
def energy(values):
    return values @ values


@differentiates
def test_a_proxy_is_not_taken_for_its_function(x):
    return energy(x)


def generated(text, **names):
    exec(text, names)
    return names["made"]


def weighted_norm(values, weight):
    return weight * np.sum(values**2)


forwarder = generated(
    "def made(values, weight=2.0, *more, **options):\n"
    "    return target(values, weight, *more, **options)",
    target=weighted_norm,
)
reorderer = generated("def made(a, b=1.0):\n    return (b,), a, None if b is None else b")


@differentiates
def test_generated_functions_that_move_references(x):
    (first,), second, _ = reorderer(x[0], x[1])
    return forwarder(x, first) * forwarder(x) * second


def test_a_generated_function_that_computes_is_refused():
    computing = generated("def made(a):\n    return a * a")
    with pytest.raises(s2sad.UnsupportedError, match="source of `made`"):
        s2sad.grad(lambda x: computing(x[0]))(POINT)


@differentiates
def test_evaluated_text(x):
    shared, local = {"np": np, "x": x, "total": x[0]}, {"scale": x[1]}
    exec("for value in x:\n    total = total + np.sin(value)", shared)
    exec("scale *= total", shared, local)
    exec("def cube(v):\n    return v**3", shared)
    return eval("scale * sum(cube(v) for v in x)", shared, local)


FORMULA = compile(
    "np.sum([a * b, 2 - v[1:3][0]], axis=0) if a > 0 else max(*v)", "<formula>", "eval"
)


@differentiates
def test_an_expression_compiled_beforehand(x):
    cases = [{"a": a, "b": x[2], "v": x} for a in x[:2]]
    return sum(eval(FORMULA, {"np": np}, names) ** 2 for names in cases)


SUMMARIES = "mean fmean median variance pvariance stdev pstdev geometric_mean harmonic_mean"


@pytest.mark.parametrize("name", SUMMARIES.split())
def test_statistics(name):
    summary = getattr(statistics, name)
    check(lambda x: summary(abs(value) for value in x.tolist()))


def test_scipys_own_source():
    optimize, stats = pytest.importorskip("scipy.optimize"), pytest.importorskip("scipy.stats")
    np.testing.assert_allclose(s2sad.grad(optimize.rosen)(POINT), optimize.rosen_der(POINT))
    check(lambda x: stats.gmean(abs(x)))
