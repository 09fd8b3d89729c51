"""Run a program through s2sad in each form, against its plain call and its differences."""

import ast
import contextlib
import copy
import functools
import hashlib
import linecache
import os
import re
import sys
import types
import warnings
from unittest import mock

import numpy as np

import s2sad
from s2sad.api.curvature import Curvature
from s2sad.cli.shipping import Target, write_module
from s2sad_rules.runtime.memory import trees
from tests.conformance.judge import Wrong, size
from tests.conformance.trees import at, children, drawn_like, inner, is_inexact, leaves
from tests.fuzz import given
from tests.fuzz.generate import TYPES
from tests.fuzz.given import G, H, K, Pair, State
from tests.support import recorded

STEP = 1e-5
RTOL = 1e-6
LARGEST = 1e4  # beyond it, differences lose too many digits


class Unfit(Exception):
    """The program fails in plain Python, or it is not smooth at its inputs."""


def load(text, name="fuzzed"):
    """The program's module, with its source where s2sad and tracebacks look for it."""
    file = f"program_{hashlib.sha256(text.encode()).hexdigest()[:12]}.py"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    module = sys.modules[name] = types.ModuleType(name)
    module.text = text
    exec(compile(text, file, "exec"), vars(module))
    return module


def _arguments(function, number):
    """A new value for each possible parameter; `number(shape)` gives the real numbers in them."""

    def scalar():
        return float(number(()))

    def vector():
        return number(3)

    def complex_vector():
        return number(3) + 1j * number(3)

    def state():
        return State(scalar(), vector())

    makers = {
        **dict.fromkeys("ab", scalar),
        **dict.fromkeys("uve", vector),
        **dict.fromkeys("wy", complex_vector),
        "c": lambda: np.float64(scalar()),
        "x": lambda: number(6)[::-2],
        "m": lambda: number((3, 3)),
        "n": lambda: number((3, 3)).T,
        "z": lambda: complex(scalar(), scalar()),
        "i": lambda: 1,
        "j": lambda: 2,
        "index": lambda: np.array([1, 2, 1]),
        "mask": lambda: np.array([True, True, False]),
        "items": lambda: [scalar(), scalar(), scalar()],
        "rows": lambda: [vector(), vector()],
        "table": lambda: {"s": scalar(), "v": vector()},
        **dict.fromkeys(["state", "other"], state),
        "crowd": lambda: [state(), state()],
        "pair": lambda: Pair(scalar(), scalar()),
    }
    code = function.__code__
    return {name: makers[name]() for name in code.co_varnames[: code.co_argcount]}


def _state(args):
    """Each number and array that a call may have changed, by its path."""
    found = {}
    for path, leaf in leaves([args, given.written()]):
        found |= (
            {(*path, "s"): leaf.s, (*path, "v"): leaf.v} if hasattr(leaf, "v") else {path: leaf}
        )
    return found


def _check_effects(state, plain):
    if list(state) != list(plain):
        raise Wrong("structure: the arguments are not as the plain call leaves them")
    for path, expected in plain.items():
        found = state[path]
        if np.shape(found) != np.shape(expected) or not np.allclose(
            found, expected, 1e-9, 1e-9, True
        ):
            raise Wrong(f"effects: {path} is {found}, the plain call leaves {expected}")


def _ordinary(random, shape):
    return random.uniform(-1.2, 1.2, shape)


def _special(random, shape):
    """Zeros, ones, equal entries or an identity matrix: where optimisers start."""
    identity = np.eye(3) if shape == (3, 3) else random.integers(2, size=shape)
    return np.zeros(shape) + [0, 0, 1, 0.5, identity][random.integers(5)]


class Point:
    """A program at one input, with a direction in which its chosen arguments move."""

    def __init__(self, module, seed, draw=_ordinary, part=slice(None)):
        self.module, self.seed, self.draw, self.part = module, seed, draw, part
        names = list(self.arguments())
        self.positions = tuple(names.index(name) for name in module.CHOSEN)
        steps = np.random.default_rng([seed, 1])
        moves = _arguments(module.f, lambda shape: self.step(steps, shape))
        self.direction = tuple(moves[name] for name in module.CHOSEN)
        try:
            args = self.args()
            self.value = module.f(*args)
            self.effects = {path: copy.copy(leaf) for path, leaf in _state(args).items()}
            self.slope = self.difference(lambda args: module.f(*args))
        except Exception as error:
            raise Unfit(repr(error)) from error
        finally:
            given.reset()
        if np.shape(self.value) or not is_inexact(self.value) or np.iscomplexobj(self.value):
            raise Unfit("the result is not a real scalar")
        if not all(np.all(abs(x) < LARGEST) for x in [self.value, *self.effects.values()]):
            raise Unfit("the numbers are too large")

    def arguments(self, distance=0.0):
        values, steps = (np.random.default_rng([self.seed, stream]) for stream in (0, 1))
        return _arguments(
            self.module.f,
            lambda shape: self.draw(values, shape) + distance * self.step(steps, shape),
        )

    def step(self, random, shape):
        """Only a `part` of each array moves. Scalars go with its first entry."""
        whole, step = np.ravel(random.standard_normal(shape)), np.zeros(np.prod(shape, dtype=int))
        step[self.part] = whole[self.part]
        return step.reshape(shape)

    def args(self, distance=0.0):
        """Fresh arguments and globals, with the chosen arguments moved along the direction."""
        given.reset()
        fixed, moved = self.arguments(), self.arguments(distance) if distance else {}
        chosen = self.module.CHOSEN if distance else ()
        return [moved[name] if name in chosen else fixed[name] for name in fixed]

    def tangents(self):
        moves = dict(zip(self.module.CHOSEN, self.direction, strict=True))
        return [moves.get(name) for name in self.arguments()]

    def difference(self, function):
        """The slope of `function(args)` along the direction."""
        far_left, left, middle, right, far_right = (
            function(self.args(n * STEP)) for n in range(-2, 3)
        )
        fine, coarse = (right - left) / (2 * STEP), (far_right - far_left) / (4 * STEP)
        kink = (4 * (left + right) - far_left - far_right - 6 * middle) / STEP
        if not abs(fine - coarse) + abs(kink) < RTOL / 4 * (abs(fine) + 0.01):
            raise Unfit("it is not smooth here")
        return (4 * fine - coarse) / 3

    def check(self, differentiated):
        args = self.args()
        value, gradients = differentiated(*args)
        self.check_call(value, args)
        self.check_gradients(gradients)

    def check_call(self, value, args):
        if not np.isclose(value, self.value, rtol=1e-9, atol=1e-11):
            raise Wrong(f"value: {value!r}, but the plain call gives {self.value!r}")
        _check_effects(_state(args), self.effects)

    def check_slope(self, slope, expected, scale):
        if not abs(slope - expected) <= RTOL * (abs(expected) + scale + abs(self.value) + 0.01):
            raise Wrong(f"slope: {slope}, but differences give {expected}")

    def check_gradients(self, gradients):
        for path, leaf in leaves(self.direction):
            got, like = np.asarray(at(gradients, path)), np.asarray(leaf)
            if (got.shape, got.dtype) != (like.shape, like.dtype):
                raise Wrong(f"form: gradient {path} is {got!r}")
        self.check_slope(inner(self.direction, gradients), self.slope, size(gradients))


def _check_gradient(points, function, jit=False):
    differentiated = s2sad.value_and_grad(function, points[0].positions, jit=jit)
    for point in points:
        point.check(differentiated)
    return differentiated


def check_default(points):
    _check_failure(points[0], _check_gradient(points, points[0].module.f))


def check_recorded(points):
    _check_gradient(points, recorded(points[0].module.f))


def check_jit(points):
    _check_failure(points[0], _check_gradient(points, points[0].module.f, jit=True))


def check_whole(points):
    """At the usual least size, where these programs are one kernel if they can be."""
    with mock.patch.dict(os.environ, S2SAD_JIT_MIN_SIZE=""):
        check_jit(points)


def check_vjp(points):
    """The pullback serves twice, and after the caller has overwritten the arguments."""
    point = points[0]
    args = point.args()
    value, pullback = s2sad.vjp(point.module.f, *args, argnums=point.positions)
    point.check_call(value, args)
    point.check_gradients(pullback(1.0))
    for _, leaf in leaves(args):
        if isinstance(leaf, np.ndarray):
            leaf[...] = 0
    point.check_gradients(pullback(1.0))


def _returning_variables(point):
    """The program, returning all that its loss is made from: arrays, views, and containers."""
    tree = ast.parse(point.module.text)
    end = next(node for node in tree.body if getattr(node, "name", "") == "f").body[-1]
    names = {node.id for node in ast.walk(end) if isinstance(node, ast.Name)} & TYPES.keys()
    display = ast.List if len(names) % 3 == 0 else ast.Tuple
    end.value = display([ast.Name(name) for name in sorted(names)])
    f = load(ast.unparse(tree), "variant").f
    result = f(*point.args())
    if any(hasattr(leaf, "v") for _, leaf in leaves(result)) or ".gain = " in point.module.text:
        raise Unfit("it may return an object with more than a dataclass's fields")
    return f


def check_results(points):
    point, f = points[0], _returning_variables(points[0])
    value, pullback = s2sad.vjp(f, *point.args(), argnums=point.positions)
    cotangent = drawn_like(value)
    gradients = pullback(cotangent)
    expected = point.difference(lambda args: inner(cotangent, f(*args)))
    point.check_slope(inner(point.direction, gradients), expected, size(gradients))
    _, tangent = s2sad.jvp(f, point.args(), point.tangents())
    point.check_slope(inner(cotangent, tangent), expected, size(gradients))


def _looks(tree):
    """What a caller can tell of each result, apart from its numbers."""
    return {
        path: (type(x), x.dtype, x.shape, x.flags.c_contiguous, x.flags.f_contiguous)
        if isinstance(x, np.ndarray)
        else type(x)
        for path, x in leaves(tree)
    }


def check_kernel_results(points):
    """Kernels give the plain call's types and memory order."""
    point, f = points[0], _returning_variables(points[0])
    plain = _looks(f(*point.args()))
    found = _looks(s2sad.vjp(f, *point.args(), argnums=point.positions, jit=True)[0])
    if found != plain:
        raise Wrong(f"types: {found}, but the plain call gives {plain}")


def _check_failure(point, differentiated):
    """With `u` too short most programs fail midway: by the same error, leaving the same state."""

    def outcome(function):
        args = point.args()
        args[1] = args[1][:2].copy()
        try:
            function(*args)
        except Exception as error:
            return type(error), copy.deepcopy(_state(args))
        return None, {}

    expected, plain = outcome(point.module.f)
    if expected:
        found, state = outcome(differentiated)
        if found is not expected:
            raise Wrong(f"error: {found}, but the plain call raises {expected}")
        _check_effects(state, plain)


def check_special_points(points):
    """Wherever the program is smooth there, the gradient is right or is warned of."""
    smooth = []
    for seed in range(4):
        with contextlib.suppress(Unfit):
            smooth.append(Point(points[0].module, seed, _special))
    if not smooth:
        raise Unfit("it is smooth at no special point")
    differentiated = s2sad.value_and_grad(points[0].module.f, points[0].positions)
    warnings.simplefilter("error", s2sad.GradientWarning)
    for point in smooth:
        with contextlib.suppress(s2sad.GradientWarning):
            try:
                point.check(differentiated)
            except Wrong:
                _require_a_gradient(point)
                raise


def _require_a_gradient(point):
    """The median of three equal numbers is smooth along every line, but its slopes do not add."""
    parts = (Point(point.module, point.seed, _special, slice(i, None, 3)) for i in range(3))
    if not np.isclose(sum(part.slope for part in parts), point.slope, RTOL, RTOL):
        raise Unfit("it has no gradient here")


def check_shipped(points):
    """The written module. It is told the arguments' kinds only if some are containers."""
    module, args = points[0].module, points[0].args()
    examples = (args, {}) if any(map(children, args)) else None
    text, _ = write_module([Target("f", module.f, list(module.CHOSEN), examples)])
    differentiated = load(text, "shipped").f_value_and_grad
    for point in points:
        args = point.args()
        value, gradients = differentiated(*args)
        point.check_call(value, args)
        point.check_gradients(gradients if len(module.CHOSEN) > 1 else (gradients,))


def check_checkpoints(points):
    """With every counted loop and every helper recomputed, which may be refused."""
    text = re.sub(r" in (range\(.*\)):", r" in s2sad.checkpointed(\1):", points[0].module.text)
    text = re.sub(r"(?<!def )(?<!class )(helper\d|power|scaled)\(", r"s2sad.checkpoint(\1)(", text)
    try:
        with warnings.catch_warnings(action="ignore"):  # about loops that keep every pass
            _check_gradient(points, load(f"import s2sad\n{text}", "variant").f)
    except s2sad.UnsupportedError as refusal:
        raise Unfit("it is refused") from refusal


def check_device(points):
    """The arrays among the arguments and globals are on a fake GPU."""
    point = points[0]
    if re.search(r"SHARED|State\(|crowd", point.module.text):
        raise Unfit("its objects hold arrays of the host")
    with s2sad.testing.fake_device() as cupy, s2sad.testing.allow_host():

        def upload(leaf):
            if not isinstance(leaf, np.ndarray):
                return leaf
            twin = cupy.zeros(6)[::-2] if leaf.strides[0] < 0 else cupy.asarray(leaf, order="K")
            twin[...] = cupy.asarray(leaf)
            return twin

        def download(leaf):
            return cupy.asnumpy(leaf)[()] if isinstance(leaf, cupy.ndarray) else leaf

        args = trees.mapped(upload, point.args())
        module = load(point.module.text, "variant")
        module.G, module.H, module.K = map(upload, (G, H, K))
        value, gradients = s2sad.value_and_grad(module.f, point.positions)(*args)
        G[...], H[...] = download(module.G), download(module.H)
        value, gradients, args = trees.mapped(download, (value, gradients, args))
    point.check_call(value, args)
    point.check_gradients(gradients)


def check_jvp(points, form=lambda f: f):
    function = form(points[0].module.f)
    for point in points:
        args = point.args()
        value, slope = s2sad.jvp(function, args, point.tangents())
        point.check_call(value, args)
        point.check_slope(slope, point.slope, 1.0)


def check_recorded_jvp(points):
    check_jvp(points, recorded)


def _check_curvature(point, product, form=lambda f: f):
    """`product(gradient)` is the Hessian times the direction."""
    gradient, weights = s2sad.grad(point.module.f, point.positions), drawn_like(point.direction)
    expected = point.difference(lambda args: inner(weights, gradient(*args)))
    found = product(s2sad.grad(form(point.module.f), point.positions))
    point.check_slope(inner(weights, found), expected, size(found))


def check_hvp(points, form=lambda f: f):
    """Forward over reverse."""
    point = points[0]
    _check_curvature(point, lambda g: s2sad.jvp(g, point.args(), point.tangents())[1], form)


def check_recorded_hvp(points):
    check_hvp(points, recorded)


def check_nested(points):
    """Reverse over reverse."""
    point = points[0]

    def product(gradient):
        return s2sad.vjp(gradient, *point.args(), argnums=point.positions)[1](point.direction)

    _check_curvature(point, product)


def _on_copies(point):
    """The program as a function of its chosen arguments, which leaves all of them as they were."""
    names, chosen = list(point.arguments()), point.module.CHOSEN
    arrays = [name for name, arg in point.arguments().items() if isinstance(arg, np.ndarray)]
    given = [f"{name}.copy()" if name in arrays else name for name in names]
    others = [name for name in names if name not in chosen]
    lines = [
        f"def pure({', '.join(['chosen', *others])}):",
        f"    {', '.join(chosen)}, = chosen",
        f"    return f({', '.join(given)})",
    ]
    pure = load("\n".join([point.module.text, *lines]), "variant").pure

    def arranged(args):
        by_name = dict(zip(names, args, strict=True))
        return tuple(by_name[name] for name in chosen), *(by_name[name] for name in others)

    return pure, arranged


def check_plain_tangents(points, jit=False):
    """Forward mode with no memory, and the gradient of that. It takes code with no side effects."""
    point = points[0]
    pure, arranged = _on_copies(point)
    x, *others = arranged(point.args())
    if not Curvature(pure, 0, jit).explicit_call((x, *others), {}):
        raise Unfit("it has side effects")
    value, slope = s2sad.jvp(pure, (x, *others), (point.direction, *[None] * len(others)))
    point.check_slope(value, pure(x, *others), 1.0)
    point.check_slope(slope, point.difference(lambda args: pure(*arranged(args))), 1.0)
    gradient, weights = s2sad.grad(pure), drawn_like(point.direction)
    expected = point.difference(lambda args: inner(weights, gradient(*arranged(args))))
    x, *others = arranged(point.args())
    found = s2sad.hvp(pure, jit=jit)(x, point.direction, *others)
    point.check_slope(inner(weights, found), expected, size(found))


FORMS = {
    "default": check_default,
    "recorded": check_recorded,
    "vjp": check_vjp,
    "results": check_results,
    "shipped": check_shipped,
    "jit": check_jit,
    "whole": check_whole,
    "checkpoints": check_checkpoints,
    "device": check_device,
    "jvp": check_jvp,
    "recorded jvp": check_recorded_jvp,
    "hvp": check_hvp,
    "recorded hvp": check_recorded_hvp,
    "nested": check_nested,
    "plain tangents": check_plain_tangents,
    "compiled tangents": functools.partial(check_plain_tangents, jit=True),
    "special points": check_special_points,
    "kernel results": check_kernel_results,
}


def check(points, form):
    # Programs compute NaNs that they do not use, and compare arguments that they do not use.
    with (
        np.errstate(all="ignore"),
        warnings.catch_warnings(action="ignore", category=s2sad.GradientWarning),
    ):
        FORMS[form](points)


def points_of(text):
    """The program at two inputs: the second shows what the first call left in a cache."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="error"):
        module = load(text)
        try:
            return [Point(module, seed) for seed in (0, 1)]
        except Warning as warning:
            raise Unfit(repr(warning)) from warning
