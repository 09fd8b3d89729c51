"""`jacobian`, `value_and_jacobian`, `hessian` and `hvp`, and their choice among the sweeps."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any, Literal

from s2sad.api import loops, sweeps
from s2sad.api.curvature import Curvature, SidedGradient, of_slope
from s2sad.api.derived import Derived
from s2sad.api.gradients import FORWARD
from s2sad.api.layouts import Layout, block_of
from s2sad.api.nesting import is_plain_code
from s2sad.api.repeating import Repeater, Unrepeatable, same_again
from s2sad.api.sparsity import Pattern
from s2sad.api.sweeps import Problem, Products
from s2sad.batching import runs
from s2sad.batching.sandbox import Sandbox
from s2sad.driver.entry import Argnums, Entry, as_tuple
from s2sad.driver.pipeline import Options
from s2sad.driver.whole_entry import WholeEntry
from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.runtime.boundary import forward, knife_edges, results
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.runtime.follow.kinks import watching_for_kinks
from s2sad_rules.runtime.memory import trees
from s2sad_rules.table.errors import Refusal, UnsupportedError, warn_of_gradient
from s2sad_rules.table.forms import Function, bookkeeping

Mode = Literal["auto", "forward", "reverse"]

_FEW = 32  # directions, which one batch takes at little more than the cost of one
_TRANSPOSING_COST = 100  # sweeps, for each column of a pullback that is differentiated


@bookkeeping
def jacobian(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    mode: Mode = "auto",
    sparsity: Any = None,
    jit: bool = False,
) -> Function:
    """A function with the signature of `f` that returns its Jacobian, of shape output + input.

    A nested result gives the same nest, with a nest like the argument's for each array in it. A
    list, or a tuple of numbers, counts as one array. With `has_aux`, `f` returns `(result, aux)`
    and this gives `(jacobian, aux)`. Forward mode has a direction for each input and reverse mode
    for each output, and "auto" takes the cheaper. With `sparsity`, a matrix that is nonzero
    wherever the Jacobian may be, the result is a SciPy sparse matrix, from one direction for each
    group of columns or rows that share no entry.
    """
    return _Jacobian(f, argnums, mode, sparsity, jit, has_aux)


@bookkeeping
def value_and_jacobian(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    mode: Mode = "auto",
    sparsity: Any = None,
    jit: bool = False,
) -> Function:
    """Like `jacobian`, but the result is `(value, jacobian)`, or `((value, aux), jacobian)`."""
    return _ValueAndJacobian(f, argnums, mode, sparsity, jit, has_aux)


@bookkeeping
def hessian(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    sparsity: Any = None,
    jit: bool = False,
) -> Function:
    """A function with the signature of `f` that returns its Hessian, of shape input + input.

    It is the `jacobian` of the gradient, so a nested argument or a tuple of `argnums` gives a block
    for each pair of arrays, and `has_aux` and `sparsity` mean what they do there.
    """
    return _Hessian(f, argnums, jit, has_aux, sparsity)


@bookkeeping
def hvp(f: Function, *, jit: bool = False) -> Function:
    """`hvp(f)(x, v, *args)` is the Hessian of `f(x, *args)` in `x` times `v`, as SciPy's `hessp`.

    It is the derivative of the gradient along `v`, so `x` may be nested or complex.
    """
    return _HessianProduct(f, jit)


class _HessianProduct(Derived):
    _maker = "hvp"

    def __init__(self, function: Function, jit: bool) -> None:
        super().__init__(function, jit)
        self._curvature = Curvature(function, 0, jit)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.__call__)

    def __call__(self, x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._curvature.along(v, (x, *args), kwargs)


class _Jacobian(Derived):
    _maker = "jacobian"
    _lists_are_arrays = True

    def __init__(
        self,
        function: Function,
        argnums: Argnums,
        mode: Mode,
        sparsity: Any,
        jit: bool,
        has_aux: bool = False,
    ) -> None:
        super().__init__(function, argnums, mode, sparsity, jit, has_aux)
        if mode not in ("auto", "forward", "reverse"):
            raise ValueError(f'mode must be "auto", "forward" or "reverse", not {mode!r}')
        if sparsity is not None and len(as_tuple(argnums)) != 1:
            raise TypeError("a sparsity pattern is for one argument, so argnums must name one")
        self._is_several = isinstance(argnums, tuple | list)
        self._mode, self._jit, self._has_aux = mode, jit, has_aux
        self._pattern = None if sparsity is None else Pattern(sparsity)
        self._forward = Entry(function, argnums, FORWARD)
        self._reverse = WholeEntry(function, argnums, Options(jit, is_entry=True))
        self._python_reverse = Entry(function, argnums, Options(is_entry=True))
        self._batcher = sweeps.Batcher()
        self._is_silent: dict[Any, bool] = {}  # by the emitted code

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        value, blocks = self._value_and_blocks(args, kwargs)
        return (blocks, value[1]) if self._has_aux else blocks

    def _value_and_blocks(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        given, named, slots = self._reverse.locate(args, kwargs)
        chosen = [named[slot] if isinstance(slot, str) else given[slot] for slot in slots]
        inputs = Layout(tuple(chosen) if self._is_several else chosen[0])
        if inputs.is_complex:
            _refuse_complex(chosen, slots)
        problem = Problem(
            args,
            kwargs,
            inputs,
            self._pattern,
            self._is_several,
            self._has_aux,
            self._lists_are_arrays,
        )
        may_hurry = inputs.is_on_host and inputs.size and not loops.is_inside_derivative()
        found = (may_hurry and self._all_at_once(problem)) or self._one_by_one(problem)
        self._batcher.output_size = found.outputs.size
        if pattern := self._pattern:
            unpack = pattern.from_columns if found.are_columns else pattern.from_rows
            sparse = unpack(found.matrix)
            return found.value, (sparse,) if self._is_several else sparse
        matrix = found.matrix.T if found.are_columns else found.matrix

        def blocks_of(output: Any) -> Any:
            return inputs.nested(lambda argument: block_of(matrix, output, argument))

        return found.value, found.outputs.nested(blocks_of)

    @bookkeeping
    def _counts(self, problem: Problem) -> tuple[int, int | None]:
        """How many directions each mode needs, going by the latest call."""
        size = self._pattern.shape[0] if self._pattern else self._batcher.output_size
        return problem.columns().count, None if size is None else problem.rows(size).count

    # Code with no side effects takes all directions in one run.

    def _all_at_once(self, problem: Problem) -> Products | None:
        if not self._jit:
            return self._batched(problem)
        if self._has_loops:
            return self._by_kernel(problem) or self._batched(problem)
        return self._batched(problem) or self._by_kernel(problem)

    def _batched(self, problem: Problem) -> Products | None:
        batcher, known = self._batcher, self._batcher.output_size
        for is_forward in self._modes(problem):
            entry = self._forward if is_forward else self._python_reverse
            if not (call := _closed_call(entry, problem)):
                return None
            sweep = batcher.columns if is_forward else batcher.rows
            if found := sweep(problem, call):
                return found
            if batcher.output_size != known:  # now that it is known, choose again
                return self._batched(problem)
        return None

    def _modes(self, problem: Problem) -> list[bool]:
        """For each mode that is worth a try, the better first, whether it is forward mode."""
        if self._mode != "auto":
            return [self._mode == "forward"]
        columns, rows = self._counts(problem)
        if rows is None:
            return [True, False] if columns <= _FEW else [False]
        order = [True, False] if columns <= 2 * rows else [False, True]  # forward keeps no tape
        return order if max(columns, rows) <= _FEW * min(columns, rows) else order[:1]

    def _by_kernel(self, problem: Problem) -> Products | None:
        for is_forward in self._modes(problem):
            call = _closed_call(self._forward if is_forward else self._python_reverse, problem)
            if not call or not self._suits_kernel(problem, call):
                return None
            if is_forward:
                found = sweeps.columns_by_kernel(problem, call) if is_plain_code(call) else None
            else:
                found = None if problem.pattern else sweeps.rows_by_kernel(problem, self._reverse)
            if found:
                return found
        return None

    def _suits_kernel(self, problem: Problem, call: Call) -> bool:
        """A kernel calls the function for each direction, on one array, and takes one back."""
        assert call.emitted
        function, convention = call.emitted
        if function.__code__ not in self._is_silent:
            self._is_silent[function.__code__] = Repeater(call.callee, call.args).is_silent
        is_one_array = len(call.slots) == 1 and is_inexact(call.chosen()[0])
        gives_one_array = not problem.has_aux and convention.seeds in ((None,), ())
        return is_one_array and gives_one_array and self._is_silent[function.__code__]

    # Any other code runs once, or again and again if that can go unnoticed.

    def _one_by_one(self, problem: Problem) -> Products:
        columns, rows = self._counts(problem)
        is_auto = self._mode == "auto"
        if self._mode == "reverse" or (is_auto and rows is not None and rows <= columns):
            return sweeps.by_rows(problem, *sweeps.pullback_of(problem, self._reverse))
        repeater = Repeater(self._forward.callee, problem.args, problem.kwargs)
        if not is_auto and repeater.is_silent:
            try:
                return sweeps.by_columns(problem, self._forward, repeater)
            except Unrepeatable:
                cause = "the function gives another value each time, or advances an iterator"
                refusal = Refusal(cause, 'Use mode="reverse", which runs it once.')
                raise refusal.as_error(self._forward.place()) from None
        if rows is None or not (repeater.is_silent and repeater.state.is_complete):
            value, pullback = sweeps.pullback_of(problem, self._reverse)
            outputs = problem.outputs(value)
            rows = problem.rows(outputs.size).count * (1 + outputs.is_complex)
            if rows <= columns or repeater.state.spent() or not repeater.is_silent:
                return _from_pullback(problem, value, pullback, rows > _TRANSPOSING_COST * columns)
        try:
            return sweeps.by_columns(problem, self._forward, repeater)
        except (Unrepeatable, UnsupportedError):  # a rule may serve reverse mode only
            repeater.reset()
            return sweeps.by_rows(problem, *sweeps.pullback_of(problem, self._reverse))


class _ValueAndJacobian(_Jacobian):
    _maker = "value_and_jacobian"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._value_and_blocks(args, kwargs)


class _Hessian(_Jacobian):
    """Rows are gradients of explicit forward-mode code, or else of the gradient itself."""

    _maker = "hessian"
    _lists_are_arrays = False

    def __init__(
        self,
        function: Function,
        argnums: Argnums,
        jit: bool,
        has_aux: bool = False,
        sparsity: Any = None,
    ) -> None:
        gradient = SidedGradient(function, argnums, jit, has_aux)
        super().__init__(gradient, argnums, "reverse", sparsity, jit, has_aux)
        self._recipe = (function, argnums, jit, has_aux, sparsity)
        self._curvature = Curvature(function, as_tuple(argnums)[0], jit)

    def _explicit_call(self, problem: Problem) -> Call | None:
        if self._is_several or self._has_aux or not problem.inputs.size:
            return None
        call = self._curvature.explicit_call(problem.args, problem.kwargs)
        return None if call is None or knife_edges.may_be_hit(call) else call

    def _batched(self, problem: Problem) -> Products | None:
        if not (call := self._explicit_call(problem)):
            return None
        assert call.emitted
        x, directions = call.chosen()[0], problem.rows(problem.inputs.size)
        slope = Entry(call.emitted[0], call.slots[0], of_slope(jit=False)).prepare(
            (*call.args, x), {}
        )

        def work(sandbox: Sandbox, block: slice) -> tuple[Any, list[Any]]:
            batched = directions.batched(problem.inputs, block)
            (slope.args[-1],) = forward.tangent_arguments(call, batched)
            gradients = runs.pulled(sandbox, slope, _seed_of_slope)[1]
            return x, trees.floats(gradients)

        return self._batcher.run(problem, work, directions, are_columns=False)

    def _by_kernel(self, problem: Problem) -> Products | None:
        if not (call := self._explicit_call(problem)) or not self._suits_kernel(problem, call):
            return None
        tangents = sweeps.tangents_for(problem, problem.rows(problem.inputs.size))
        first, stacks = [*call.args, tangents[0]], [*call.args, tangents]
        slope = self._curvature.slope_of(call)
        if not (found := slope.gradients_for_each(first, stacks, len(tangents), at_any_size=True)):
            return None
        outputs = problem.outputs(problem.inputs.leaves[0])
        return Products(None, outputs, found[1][0].reshape(len(tangents), -1), are_columns=False)

    def _one_by_one(self, problem: Problem) -> Products:
        repeater = Repeater(self._recipe[0], problem.args, problem.kwargs)
        if (call := self._explicit_call(problem)) and repeater.is_silent:
            try:
                if repeater.state.is_complete:
                    return self._explicitly(problem, call, repeater)
            except Unrepeatable:
                repeater.reset()
        with watching_for_kinks() as met:
            value, pullback = sweeps.pullback_of(problem, self._reverse)
        if met and repeater.is_silent:  # each column must pick its own side of it
            with contextlib.suppress(Unrepeatable):
                return sweeps.by_columns(problem, self._forward, repeater)
        if met:
            cause = "this Hessian is taken at a kink, and the function cannot be run again"
            warn_of_gradient(cause, "Use `hvp`, which runs it once.", self._forward.place())
        return sweeps.by_rows(problem, value, pullback)

    def _explicitly(self, problem: Problem, call: Call, repeater: Repeater) -> Products:
        inputs, directions = problem.inputs, problem.rows(problem.inputs.size)
        first, rows = None, []
        outputs = problem.outputs(call.chosen()[0])
        for k in range(directions.count):
            repeater.state.restore()
            value, row = self._curvature.explicitly(call, inputs.tree_of(directions[k]))
            first = same_again(repeater.state, first, value)
            rows.append(inputs.vector_of(row))
        return Products(None, outputs, sweeps.stacked(rows, inputs), are_columns=False)


_HessianBlocks = _Hessian  # as released pickles name it


def _seed_of_slope(value_and_slope: Any) -> list[tuple[Any, Any]]:
    value, slope = value_and_slope
    return [(slope, results.one_like(results.checked_loss(value, has_aux=False)))]


def _from_pullback(problem: Problem, value: Any, pullback: Function, is_tall: bool) -> Products:
    if is_tall:
        with contextlib.suppress(UnsupportedError):  # it may have no derivative of its own
            return sweeps.by_transposing(problem, value, pullback)
    return sweeps.by_rows(problem, value, pullback)


def _closed_call(entry: Entry, problem: Problem) -> Call | None:
    """The call, if all that it does is in its emitted code, and there is nothing to warn of."""
    call = entry.prepare(problem.args, problem.kwargs)
    is_closed = call.emitted and call.emitted[1].is_closed
    return call if is_closed and not knife_edges.may_be_hit(call) else None


@bookkeeping
def _refuse_complex(chosen: list[Any], slots: list[Any]) -> None:
    slot = next(s for s, x in zip(slots, chosen, strict=True) if Layout(x).is_complex)
    raise TypeError(
        f"argument {slot!r} is complex, but a Jacobian or Hessian needs real inputs: "
        "s2sad.flatten turns it into a real array"
    )
