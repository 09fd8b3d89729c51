"""Formulas against NumPy at the edges: zeros of both signs, cuts, overflow, infinity and NaN.

Terms are evaluated with NumPy here, which shows for each element whether its checks held.
"""

import itertools
import operator

import numpy as np
import pytest
import scipy.special

from s2sad.native.arrays.inputs import Kind
from s2sad.native.arrays.trace import Trace
from s2sad.native.scalar import terms
from s2sad.native.scalar.chain import Literal
from s2sad.native.scalar.symbols import apply, operand
from s2sad_rules.table.forms import Elementwise
from s2sad_rules.table.registry import rules_named
from tests.native.chains import kernel_of
from tests.native.functions import FUSED, can_fuse, function_named, names_for, symbolic

OPERATIONS = terms.OPERATORS | terms.COMPARISONS
OPERATIONS |= {"negate": operator.neg, "invert": operator.invert, "select": np.where}
OPERATIONS |= {"erf": scipy.special.erf, "erfc": scipy.special.erfc}


def evaluate(symbol, inputs):
    values, sound = {}, np.ones(len(inputs[0]), bool)
    for term in terms.in_order(symbol.parts):
        args = [values[arg] for arg in term.args]
        if term.op == "load":
            found = (np.real, np.imag)[term.value[1]](inputs[term.value[0]])
        elif term.op in ("cast", "checked"):
            found, sound = args[0], sound & (args[1] if term.op == "checked" else True)
        elif term.op == "constant":
            found = term.value
        else:
            if term.is_call:  # NumPy's own single-precision functions vary with the processor
                args = [arg.astype(float) for arg in args]
            found = (OPERATIONS.get(term.op) or getattr(np, term.op))(*args)
        values[term] = np.broadcast_to(np.asarray(found).astype(term.dtype), sound.shape)
    return [values[part] for part in symbol.parts], sound


def edges(dtype, count):
    limits = np.finfo(dtype)
    overflow = np.log(limits.max)
    sizes = [0, 0.5, 1, 2, np.inf, 3.3, limits.max / 1.5, limits.tiny * 100, 1e-9, 1 + 1e-5, 25]
    sizes += [overflow * 0.6, overflow - 1, overflow + 0.3, overflow * 2, limits.tiny / 8]
    is_complex = np.dtype(dtype).kind == "c"
    sizes = sizes[: {3: 6, 4: 6, 6: 2}.get(count * (1 + is_complex))]
    reals = [np.nan, *(sign * float(size) for size in sizes for sign in (1, -1))]
    values = [complex(*parts) for parts in itertools.product(reals, reals)] if is_complex else reals
    return list(np.array(list(itertools.product(values, repeat=count)), dtype).T)


def assert_matches(symbol, function, inputs, signed_zeros=True):
    with np.errstate(all="ignore"):
        expected = function(*inputs)
        parts, sound = evaluate(symbol, inputs)
        assert symbol.dtype == expected.dtype
        limits = np.finfo(inputs[0].dtype)
        wanted = [expected.real, expected.imag][: len(parts)]
        size = sum(np.abs(np.where(np.isfinite(part), part, 0.0)) / 2 for part in wanted)
        for found, part in zip(parts, wanted, strict=True):
            found, part = found.astype(float), part.astype(float)
            agrees = (found == part) | (np.isnan(found) & np.isnan(part))
            agrees |= np.abs(found - part) <= 64 * limits.eps * size + limits.tiny
            if signed_zeros:
                agrees &= (found != 0) | (part != 0) | (np.signbit(found) == np.signbit(part))
            wrong = np.flatnonzero(sound & ~agrees)[:5]
            assert not len(wrong), ([x[wrong] for x in inputs], found[wrong], part[wrong])
    ordinary = np.all([(np.abs(x) > 0.4) & (np.abs(x) < 4) for x in inputs], axis=0)
    assert np.mean(sound[ordinary]) > 0.85


# NumPy leaves it to the processor which of two equal zeros these return.
EITHER_ZERO = {f"numpy.{name}" for name in ("maximum", "minimum", "fmax", "fmin", "clip")}
# These give one zero or the other, as some other element is NaN or not.
EITHER_ZERO |= {"s2sad_rules.over", "s2sad_rules.select"}
CASES = [
    (name, dtype)
    for dtype in ("float64", "float32", "complex128", "complex64")
    for name in names_for(dtype)
]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_function_matches_numpy_wherever_its_checks_hold(name, dtype):
    inputs = edges(dtype, FUSED[name].arity)
    assert_matches(symbolic(name, dtype), function_named(name), inputs, name not in EITHER_ZERO)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 7, -1, -2, 0.5, -0.5, 4.0, 1.7])
def test_literal_powers(exponent, dtype):
    symbol = apply("numpy.power", operand(0, np.dtype(dtype)), exponent)
    inputs = edges(dtype, 1)
    if exponent in (1.7, -0.5):  # exp(y log x) magnifies the logarithm's rounding
        inputs = [inputs[0][~(np.abs(inputs[0]) > 1e3) & ~(np.abs(inputs[0]) < 1e-3)]]
    # NumPy 2.0 takes a short cut for `z ** 1`, which signs a zero otherwise than `power` does.
    assert_matches(symbol, lambda x: np.power(x, 1) if exponent == 1 else x**exponent, inputs)


@pytest.mark.parametrize(
    "expression",
    [
        lambda x: np.sqrt(-(x + 0j)),
        lambda x: np.log(x * (1 + 0j)),
        lambda x: np.sqrt(np.conj(x * 1j * 1j)),
        lambda x: np.exp(1j * x),
    ],
)
def test_a_zero_imaginary_part_keeps_the_sign_that_picks_a_branch(expression):
    trace = Trace(kernel_of(expression).graph.as_chain(), [Kind(np.dtype(float))])
    assert_matches(trace.value, expression, edges("float64", 1))


def test_cispi_written_with_exp_costs_one_sine_and_one_cosine():
    kernel = kernel_of(lambda x: np.abs(np.exp(1j * np.pi * x) + 0.5) ** 2)
    trace = Trace(kernel.graph.as_chain(), [Kind(np.dtype(float))])
    (gradient,) = trace.gradients(operand(1, np.dtype(float)))
    calls = [term.op for term in terms.in_order([*trace.value.parts, *gradient]) if term.is_call]
    assert sorted(call for call in calls if call != "fabs") == ["cos", "sin"]


def test_only_rules_with_a_formula_and_traceable_partials_fuse():
    def branching(xp, out, x):
        return 1 if x > 0 else -1

    assert can_fuse(rules_named("numpy.sin")[0])
    assert can_fuse(rules_named("numpy.floor")[0])
    assert not can_fuse(rules_named("numpy.nextafter")[0])
    assert not can_fuse(Elementwise("numpy.absolute", 1, {0: (branching, None)}))


def test_literals_that_python_finds_equal_are_different():
    assert len({Literal(1), Literal(1.0), Literal(True), Literal(0.0), Literal(-0.0)}) == 5
    assert Literal(2.5) == Literal(2.5)
