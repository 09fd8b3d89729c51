"""Judge one case: the plain function's value and its differences are the truth."""

from __future__ import annotations

import dataclasses

import numpy as np

from tests.conformance.trees import at, clone, drawn_like, inner, is_inexact, leaves, mapped

STEP = 1e-5
DIRECTIONS = 2


class Wrong(Exception):
    """s2sad answered, and the answer is not the truth."""


class BadCase(Exception):
    """The case can't be judged: it fails in plain Python, or it is not smooth at its inputs."""


def positions(case):
    if case.wrt is not None:
        return case.wrt
    return tuple(i for i, arg in enumerate(case.args) if any(is_inexact(x) for _, x in leaves(arg)))


def is_single(leaf):
    return np.asarray(leaf).dtype in (np.float32, np.complex64)


def tolerance(case):
    single = any(is_inexact(x) and is_single(x) for _, x in leaves(case.args))
    return case.rtol or (2e-4 if single else 1e-6)


def widened(leaf):
    return leaf.astype(np.result_type(leaf, np.float64)) if is_single(leaf) else leaf


def slope(case, path, direction, step):
    def value(distance):
        def move(here, leaf):
            leaf = widened(leaf)
            if here != path:
                return leaf
            if isinstance(leaf, np.ndarray):
                leaf += distance * direction
                return leaf
            return type(leaf)(leaf + distance * direction)

        return float(case.function(*mapped(move, case.args)))

    return (8 * (value(step) - value(-step)) - (value(2 * step) - value(-2 * step))) / (12 * step)


class Truth:
    """What the plain function does: its value, what it leaves in its arguments, and its slopes."""

    def __init__(self, case):
        self.args_after = clone(case.args)
        self.value = case.function(*self.args_after)
        self.slopes = []
        if case.refusal == "required":
            return
        if np.ndim(self.value) or np.iscomplexobj(self.value) or not np.isfinite(self.value):
            raise BadCase(f"the result must be a finite real scalar, not {self.value!r}")
        self.noise = 1e-9 * max(abs(float(self.value)), 1e-3)
        if case.expect is None:
            self._measure_slopes(case)

    def _measure_slopes(self, case):
        rng = np.random.default_rng(1)
        for path, leaf in leaves(case.args):
            if path[0] not in positions(case) or not is_inexact(leaf):
                continue
            for _ in range(DIRECTIONS):
                direction = rng.standard_normal(np.shape(leaf))
                if np.iscomplexobj(leaf):
                    direction = direction + 1j * rng.standard_normal(np.shape(leaf))
                fine, coarse = (slope(case, path, direction, h) for h in (STEP, 3 * STEP))
                if not abs(fine - coarse) <= tolerance(case) * abs(fine) / 4 + self.noise:
                    raise BadCase(f"differences disagree at {path}: {fine} and {coarse}")
                self.slopes.append((path, direction, fine))


def nearby(case):
    """The case at other values, with its truth: it shows what a cache has baked in."""
    if case.expect is not None or case.refusal == "required":
        return []

    def shrink(path, leaf):
        if isinstance(leaf, np.ndarray):
            leaf *= 0.97
            return leaf
        return leaf * 0.97

    moved = dataclasses.replace(case, args=mapped(shrink, case.args))
    try:
        return [(moved, Truth(moved))]
    except Exception:  # outside the function's domain, or on a kink
        return []


def check(case, truth, value, gradients, args_after):
    """Raise Wrong unless the answer is the truth, in its dtypes and its effects too."""
    rtol = tolerance(case)
    if not np.isclose(value, truth.value, rtol=rtol / 100, atol=1e-12):
        raise Wrong(f"value {value!r}, plain call gives {truth.value!r}")
    found = dict(zip(positions(case), gradients, strict=True))
    for path, leaf in leaves(case.args):
        if path[0] in found and is_inexact(leaf):
            check_form(path, leaf, at(found, path))
    for path, direction, expected in truth.slopes:
        terms = np.conj(np.asarray(at(found, path))) * direction
        got = float(np.sum(terms.real))
        allowed = rtol * max(abs(expected), np.linalg.norm(terms)) + truth.noise
        if not (np.isfinite(got) and abs(got - expected) <= allowed):
            raise Wrong(f"slope along argument {path} is {got}, differences give {expected}")
    for position, expected in zip(positions(case), case.expect, strict=True) if case.expect else ():
        if not np.allclose(found[position], expected, rtol=rtol, atol=rtol / 1000):
            raise Wrong(f"gradient {position} is {found[position]!r}, expected {expected!r}")
    check_arguments(truth.args_after, args_after, rtol)


def direction(case):
    """A tangent for each chosen argument, and None for the others."""
    chosen = positions(case)
    args = [float(arg) if type(arg) is int else arg for arg in case.args]
    return [tangent if i in chosen else None for i, tangent in enumerate(drawn_like(args))]


def check_tangent(case, truth, value, slope, gradients, args_after):
    """Forward mode must agree with the plain call, and with the gradients that `check` judges."""
    rtol = tolerance(case)
    if not np.isclose(value, truth.value, rtol=rtol / 100, atol=1e-12):
        raise Wrong(f"value {value!r}, plain call gives {truth.value!r}")
    tangents = direction(case)
    expected = inner([tangents[i] for i in positions(case)], gradients)
    if slope != expected and not abs((slope or 0) - expected) <= rtol / 10 * (1 + size(gradients)):
        raise Wrong(f"the tangent is {slope}, the gradient gives {expected}")
    check_arguments(truth.args_after, args_after, rtol)


def size(node):
    return np.sqrt(inner(node, node))


def check_curvature(case, gradient, product):
    """The Hessian times `direction(case)` must agree with differences of the gradient."""
    tangents = direction(case)
    weights = drawn_like([tangents[i] for i in positions(case)], seed=3)

    def weighted(distance):
        args = [
            clone(arg) if tangent is None else moved(arg, tangent, distance)
            for arg, tangent in zip(case.args, tangents, strict=True)
        ]
        return inner(weights, gradient(*args))

    expected = (weighted(STEP / 10) - weighted(-STEP / 10)) / (STEP / 5)
    got, scale = inner(weights, product), size(product) + abs(expected) + 1e-2 * abs(weighted(0))
    if not abs(got - expected) <= 10 * tolerance(case) * (scale + 1e-2):
        raise Wrong(f"the curvature is {got}, differences of the gradient give {expected}")


def moved(arg, tangent, distance):
    def move(path, leaf):
        leaf = widened(leaf)
        leaf += distance * at(tangent, path)
        return leaf

    return mapped(move, float(arg) if type(arg) is int else arg)


def check_form(path, leaf, gradient):
    if gradient is None:
        raise Wrong(f"no gradient for argument {path}")
    if np.shape(gradient) != np.shape(leaf):
        raise Wrong(f"gradient {path} has shape {np.shape(gradient)}, not {np.shape(leaf)}")
    if np.asarray(gradient).dtype != np.asarray(leaf).dtype:
        raise Wrong(
            f"gradient {path} is {np.asarray(gradient).dtype}, not {np.asarray(leaf).dtype}"
        )


def check_arguments(expected, got, rtol):
    if [path for path, _ in leaves(expected)] != [path for path, _ in leaves(got)]:
        raise Wrong("the arguments' structure is not as one plain call leaves it")
    for path, leaf in leaves(expected):
        if (
            isinstance(leaf, np.ndarray | np.generic | int | float | complex)
            and np.asarray(leaf).dtype.kind in "biufc"
            and not np.allclose(at(got, path), leaf, rtol=rtol, atol=1e-12, equal_nan=True)
        ):
            raise Wrong(f"argument {path} is not as one plain call leaves it")
