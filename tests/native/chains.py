"""Build chains from NumPy expressions, each with a fallback that runs the rules step by step."""

import numpy as np

from s2sad.native.arrays.graph import Graph, Reduce
from s2sad.native.regions.array_kernel import ArrayKernel
from s2sad.native.scalar.chain import Chain, Input, Literal, Reduction, Result, Step
from s2sad_rules.arrays import cotangents
from s2sad_rules.arrays.namespaces import is_inexact, namespace
from s2sad_rules.table.registry import name_of, rule_for


class Recorded(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, operand, calls):
        self.operand, self.calls = operand, calls

    def __array_ufunc__(self, ufunc, method, *args):
        return step(ufunc, *args)

    def __array_function__(self, function, types, args, kwargs):
        return step(function, *args)


def step(function, *args):
    """Record a call of any function that has an elementwise rule."""
    calls = next(x.calls for x in args if isinstance(x, Recorded))
    operands = tuple(x.operand if isinstance(x, Recorded) else Literal(x) for x in args)
    calls.append((function, Step(rule_for(name_of(function), args, {}), operands)))
    return Recorded(Result(len(calls) - 1), calls)


def kernel_of(expression, reduction=None, axis=None, keepdims=False, wrt=None, once=False, count=0):
    count, calls = count or expression.__code__.co_argcount, []
    expression(*(Recorded(Input(i), calls) for i in range(count)))
    functions, steps = zip(*calls, strict=True)
    ending = reduction and Reduction(reduction, axis, keepdims)
    chain = Chain(steps, ending, tuple(range(count)) if wrt is None else wrt)
    nodes = (*steps, Reduce(Result(len(steps) - 1), ending)) if ending else steps
    return ArrayKernel(Graph(nodes, chain.wrt), interpreter(chain, functions), once=once)


def interpreter(chain, functions):
    def run(*inputs):
        values = {Input(i): x for i, x in enumerate(inputs)}

        def operands(step):
            return [x.value if isinstance(x, Literal) else values[x] for x in step.operands]

        for index, (function, step) in enumerate(zip(functions, chain.steps, strict=True)):
            last = values[Result(index)] = function(*operands(step))

        def pullback(cotangent):
            with np.errstate(all="ignore"):
                sums = {Result(len(functions) - 1): unreduce(chain.reduction, last, cotangent)}
                for index, step in reversed(list(enumerate(chain.steps))):
                    if Result(index) in sums:
                        pull(step, values[Result(index)], operands(step), sums[Result(index)], sums)
            return tuple(sums.get(Input(i), cotangents.zeros_like(inputs[i])) for i in chain.wrt)

        return reduce(chain.reduction, last), pullback

    return run


def pull(step, out, operands, cotangent, sums):
    rule = step.rule
    for position in rule.partials:
        target, operand = step.operands[position], operands[position]
        if not isinstance(target, Literal) and is_inexact(operand):
            partial = cotangents.conj(rule.partial(position, namespace(out), out, operands))
            product = cotangents.select if rule.selects else cotangents.times
            amount = product(cotangents.conj(cotangent) if rule.conjugates else cotangent, partial)
            sums[target] = sums.get(target, 0) + cotangents.project(amount, operand)


def reduce(reduction, last):
    if reduction is None:
        return last
    return getattr(np, reduction.name)(last, axis=reduction.axis, keepdims=reduction.keepdims)


def unreduce(reduction, last, cotangent):
    if reduction is not None:
        kept = reduce(Reduction(reduction.name, reduction.axis, True), last)
        if np.ndim(cotangent):
            cotangent = np.reshape(cotangent, np.shape(kept))
        if reduction.name == "mean":
            cotangent = cotangent * np.size(kept) / np.size(last)
        if reduction.name in ("max", "min"):
            hit = (last == kept) | np.isnan(last)
            ties = np.sum(hit, axis=reduction.axis, keepdims=True)
            cotangent = np.where(hit, cotangent / ties, 0)
    return np.broadcast_to(cotangent, np.shape(last))


def tolerance(*values):
    single = any(np.result_type(x) in (np.float32, np.complex64) for x in values)
    return 2e-5 if single else 1e-12


def assert_same_value(found, expected, rtol):
    assert type(found) is type(expected)
    assert np.result_type(found) == np.result_type(expected)
    assert np.shape(found) == np.shape(expected)
    assert axis_order(found) == axis_order(expected)
    assert_close(found, expected, rtol)


def assert_close(found, expected, rtol):
    """Close relative to the largest finite entry, since sums of mixed signs cancel."""
    parts = np.abs(np.array([np.real(expected), np.imag(expected)], float))
    largest = np.max(parts, where=np.isfinite(parts), initial=1e-3)
    np.testing.assert_allclose(found, expected, rtol=0, atol=rtol * largest)


def axis_order(value):
    array = np.asarray(value)
    return [axis for axis in np.argsort(array.strides) if array.shape[axis] > 1]


def check(kernel, *inputs, cotangent=None, compiled=True):
    """The kernel agrees with its fallback, and ran as `compiled` says. Returns its results."""
    with np.errstate(all="ignore"):
        expected, expected_pullback = kernel.fallback(*inputs)
        value, pullback = kernel(*inputs)
        if cotangent is None:
            cotangent = sample(np.shape(expected), np.result_type(expected, 1.0), seed=99)[()]
        gradients = pullback(cotangent)
    assert (kernel.declined is None) == compiled, kernel.declined
    rtol = tolerance(*inputs)
    assert_same_value(value, expected, rtol)
    wanted = expected_pullback(cotangent)
    for position, found, gradient in zip(kernel.graph.wrt, gradients, wanted, strict=True):
        assert np.shape(found) == np.shape(inputs[position])
        assert not compiled or found.dtype == np.result_type(inputs[position])
        assert_close(found, gradient, rtol)
    return value, gradients


def sample(shape, dtype=np.float64, low=-1.5, high=1.5, seed=0):
    real, imag = np.random.default_rng(seed).uniform(
        low, high, (2, *np.atleast_1d(shape).astype(int))
    )
    return np.array(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)
