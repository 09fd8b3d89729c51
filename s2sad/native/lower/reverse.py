"""Differentiate scalar code. The adjoint of a value is a term, and that of a buffer its shadow."""

from __future__ import annotations

import collections
import itertools
import math

from s2sad.native.lower.lowering import Lowered
from s2sad.native.lower.saving import Saver
from s2sad.native.scalar import code
from s2sad.native.scalar.code import Block, Value, Write
from s2sad.native.scalar.independence import read_by
from s2sad.native.scalar.integers import ONE, whole
from s2sad.native.scalar.terms import BOOL, FLOAT64, Term, call, cast, constant, select

Adjoints = dict[Value, Term]
Active = set[Value | Term]  # values, and families of buffers
Edges = dict[Value | Term, list[Value | Term]]


def find_active(lowered: Lowered, sources: Active, ends: Active) -> Active:
    """The sources, and what lies between them and the ends. What only steers is left out."""
    family = lowered.aliasing.family
    feeds: Edges = collections.defaultdict(list)
    for statement in code.walk(lowered.body):
        for merged, source in code.merges(statement):
            feeds[source].append(merged)
        match statement:
            case code.Let(target, operands):
                for operand in operands.values():
                    feeds[operand].append(target)
            case code.Load(target, buffer):
                feeds[family(buffer)].append(target)
            case code.Store(value, buffer):
                feeds[value].append(family(buffer))
            case code.Product(left=left, right=right, result=result):
                for factor in (left, right):
                    feeds[family(factor.buffer)].append(family(result.buffer))
            case code.External(inputs=inputs, outputs=outputs):
                for buffer in (*inputs, *outputs):  # its pullback is given every result's shadow
                    feeds[family(buffer)] += map(family, outputs)
            case code.Loop(folds=folds):
                for fold in folds:
                    feeds[fold.item] += [fold.result] * (fold.combine == "sum")
    needs: Edges = collections.defaultdict(list)
    for node, later in feeds.items():
        for one in later:
            needs[one].append(node)
    return {*sources} | (_reached(sources, feeds) & _reached(ends, needs))


def _reached(starts: Active, edges: Edges) -> Active:
    found: Active = set()
    waiting = list(starts)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += edges[node]
    return found


class Reverse:
    """With no masks, a product of zero and what is not finite gives NaN, where it must be zero."""

    def __init__(self, lowered: Lowered, active: Active, saver: Saver, has_masks: bool) -> None:
        self._has_masks = has_masks
        self._leaf, self._family = lowered.builder.leaf, lowered.aliasing.family
        self._active, self._saver = active, saver
        self._path: tuple[Block, ...] = ()
        self._may_be_infinite = False  # a cotangent, from here on; a zero partial must stop it
        self._loops: list[code.Loop] = []  # that are open
        self._waited_for: set[code.Loop] = set()
        self._routines: dict[code.Routine, code.Routine] = {}
        self.mirrors: dict[Block, Block] = {}
        self.varying: dict[int, list[bool]] = {}  # the operands of each call-out that it pulls

    def add(self, adjoints: Adjoints, value: Value, amount: Term | None) -> None:
        if amount is not None and value in self._active:
            amount = cast(amount, value.term.dtype)
            adjoints[value] = adjoints[value] + amount if value in adjoints else amount

    def block(self, forward: Block, adjoints: Adjoints) -> Block:
        """The mirror of a block. What it leaves in `adjoints` is for values from outside it."""
        mirror = self.mirrors[forward] = Block(is_arm=forward.is_arm)
        self._path = (*self._path, forward)
        for statement in reversed(forward.statements):
            mirror.statements += self._statement(statement, adjoints)
        self._path = self._path[:-1]
        return mirror

    def _steers(self, *terms: Term) -> None:
        for term in terms:
            self._saver.need(term, self._path, steers=True)

    def _statement(self, statement: code.Statement, adjoints: Adjoints) -> list[code.Statement]:
        match statement:
            case code.Let(target) if target in adjoints:
                self._let(statement, adjoints.pop(target), adjoints)
            case code.Load(target, buffer, offset) if target in adjoints:
                self._steers(buffer, offset)
                return [code.Store(Value(adjoints.pop(target)), buffer, offset, Write.ADD, True)]
            case code.Store(buffer=buffer) if self._family(buffer) in self._active:
                return self._store(statement, adjoints)
            case code.Allocate(buffer) if self._family(buffer) in self._active:
                self._steers(buffer)
                return [code.Call(None, "drop_shadow", (buffer,))]
            case code.Product(result=result) if self._family(result.buffer) in self._active:
                return self._product(statement)
            case code.Transform(buffer, sizes, is_inverse) if self._family(buffer) in self._active:
                self._steers(buffer, *sizes)
                return [code.Transform(buffer, sizes, not is_inverse, in_shadow=True)]
            case code.External():
                self._may_be_infinite = True
                return self._external(statement)
            case code.Branch():
                return self._branch(statement, adjoints)
            case code.Loop():
                return self._loop(statement, adjoints)
            case code.Enter():
                return [self._enter(statement, adjoints)]
        return []

    def _let(self, let: code.Let, cotangent: Term, adjoints: Adjoints) -> None:
        for position, operand in let.operands.items():
            if operand in self._active:
                partial = let.partial(position)
                may_be_zero = partial.op != "constant" or partial.is_constant(0)
                selects = let.selects or (self._may_be_infinite and may_be_zero)
                self._saver.need(partial, self._path, steers=False)
                self.add(adjoints, operand, _pulled(cotangent, partial, selects, self._has_masks))
        self._may_be_infinite |= let.is_steep

    def _store(self, store: code.Store, adjoints: Adjoints) -> list[code.Statement]:
        done: list[code.Statement] = []
        dtype = store.value.term.dtype
        if store.value in self._active:
            taken = self._leaf(dtype)
            done.append(code.Load(taken, store.buffer, store.offset, True))
            self.add(adjoints, store.value, taken.term)
        if store.how is Write.REPLACE:
            zero = Value(constant(0, dtype))
            done.append(code.Store(zero, store.buffer, store.offset, Write.REPLACE, True))
        if done:
            self._steers(store.buffer, store.offset)
        return done

    def _product(self, product: code.Product) -> list[code.Statement]:
        left, right = (self._family(x.buffer) for x in (product.left, product.right))
        done: list[code.Product] = []
        if right in self._active:  # first, as a solve finishes the shadow that the other one reads
            done.append(product.into_right())
            self._saver.reread.add(left)
        if left in self._active:
            done.append(product.into_left())
            self._saver.reread.add(right)
        if done:
            self._steers(*read_by(product))
            if isinstance(product, code.SparseProduct):
                self._saver.reread.add(self._family(product.pattern))
        return [self._put_off(one) for one in done]

    def _put_off(self, product: code.Product) -> code.Product:
        """An outer product waits for the end of the outermost loop that only reads its matrix."""
        is_outer = type(product) is code.Product and product.sizes[1] is ONE
        matrix = self._family(product.result.buffer)
        loops = (loop for loop in self._loops if not self._may_write(loop, matrix))
        if is_outer and product.dtype == FLOAT64 and (loop := next(loops, None)):
            product.may_wait = True
            self._waited_for.add(loop)
        return product

    def _may_write(self, loop: code.Loop, family: Term) -> bool:
        written: list[Term] = []
        for statement in code.walk(loop.body):
            match statement:
                case code.Store(buffer=buffer) | code.Allocate(buffer) | code.Transform(buffer):
                    written.append(buffer)
                case code.Product(result=result):
                    written.append(result.buffer)
                case code.Enter():
                    return True
        return family in map(self._family, written)

    def _external(self, external: code.External) -> list[code.Statement]:
        varying = [self._family(buffer) in self._active for buffer in external.inputs]
        if not any(varying) or self._active.isdisjoint(map(self._family, external.outputs)):
            return []
        self.varying[external.number] = varying
        buffers = [*external.outputs, *itertools.compress(external.inputs, varying)]
        self._steers(external.ticket, *buffers)
        shadows = enumerate(call("shadow", buffer) for buffer in buffers)
        passing = [code.Call(None, "pass", (whole(slot), shadow)) for slot, shadow in shadows]
        return [*passing, code.Call(None, "call_out", (~external.ticket,))]

    def _branch(self, branch: code.Branch, adjoints: Adjoints) -> list[code.Statement]:
        given = {join: adjoints.pop(join.result, None) for join in branch.joins}
        found: list[Adjoints] = [{}, {}]
        arms = []
        for position, (arm, inner) in enumerate(zip(branch.arms, found, strict=True)):
            for join, cotangent in given.items():
                self.add(inner, join.sources[position], cotangent)
            arms.append(self.block(arm, inner))
        joins = []
        for value in {**found[0], **found[1]}:
            sources = tuple(Value(_or_zero(inner, value)) for inner in found)
            joins.append(code.Join(self._leaf(value.term.dtype), sources))
            self.add(adjoints, value, joins[-1].result.term)
        if not joins and not any(arm.statements for arm in arms):
            return []
        self._steers(branch.test)
        return [code.Branch(branch.test, tuple(arms), joins)]

    def _loop(self, loop: code.Loop, adjoints: Adjoints) -> list[code.Statement]:
        self._may_be_infinite |= any(map(_is_steep, code.walk(loop.body)))  # in a later pass
        inner: Adjoints = {}
        incoming = {
            c: self._leaf(c.inside.term.dtype) for c in loop.carried if c.inside in self._active
        }
        for one, cotangent in incoming.items():
            self.add(inner, one.following, cotangent.term)
        for fold in loop.folds:
            self.add(inner, fold.item, adjoints.pop(fold.result, None))
        self._loops.append(loop)
        body = self.block(loop.body, inner)
        self._loops.pop()
        mirror = code.Loop(loop.counter, loop.count, body, loop.is_flat)
        for one, cotangent in incoming.items():
            start, result = Value(_or_zero(adjoints, one.result)), self._leaf(cotangent.term.dtype)
            following = Value(_or_zero(inner, one.inside))
            mirror.carried.append(code.Carried(cotangent, start, following, result))
            self.add(adjoints, one.start, result.term)
        mirror.folds = self._sums(inner, adjoints)
        if not (body.statements or mirror.carried or mirror.folds):
            return []
        mirror.count = loop.count if loop.trips is None else loop.trips
        self._steers(mirror.count)
        if loop in self._waited_for:
            return [mirror, code.Call(None, "end_waiting", ())]
        return [mirror]

    def _sums(self, inner: Adjoints, adjoints: Adjoints) -> list[code.Fold]:
        """What a body that runs many times adds to the adjoints of values from outside it."""
        folds = [code.Fold("sum", Value(x), self._leaf(x.dtype)) for x in inner.values()]
        for value, fold in zip(inner, folds, strict=True):
            self.add(adjoints, value, fold.result.term)
        return folds

    def _enter(self, call: code.Enter, adjoints: Adjoints) -> code.Enter:
        """The mirror takes the cotangents of the results, and gives those of the parameters."""
        routine, active = call.routine, self._active
        seeded = [(x, t) for x, t in zip(routine.results, call.targets, strict=True) if x in active]
        moving = [
            (x, a) for x, a in zip(routine.parameters, call.arguments, strict=True) if x in active
        ]
        seeds = [Value(_or_zero(adjoints, target)) for _, target in seeded]
        if call.is_outermost:
            inner: Adjoints = {}
            mirror = self._routines[routine] = code.Routine(
                [self._leaf(x.term.dtype) for x in seeds]
            )
            for (result, _), cotangent in zip(seeded, mirror.parameters, strict=True):
                self.add(inner, result, cotangent.term)
            mirror.body = self.block(routine.body, inner)
            mirror.results = [Value(_or_zero(inner, parameter)) for parameter, _ in moving]
            mirror.folds = self._sums(inner, adjoints)
        found = [self._leaf(parameter.term.dtype) for parameter, _ in moving]
        for (_, argument), cotangent in zip(moving, found, strict=True):
            self.add(adjoints, argument, cotangent.term)
        return code.Enter(self._routines[routine], seeds, found, call.is_outermost)


def _is_steep(statement: code.Statement) -> bool:
    return isinstance(statement, code.External) or getattr(statement, "is_steep", False)


def _or_zero(adjoints: Adjoints, value: Value) -> Term:
    return adjoints.pop(value) if value in adjoints else constant(0, value.term.dtype)


def _pulled(cotangent: Term, partial: Term, selects: bool, has_masks: bool) -> Term:
    """A zero cotangent gives zero whatever the partial, as does an operand that was not chosen."""
    if selects and partial.dtype == BOOL:
        return select(partial, cotangent, 0)
    partial = cast(partial, cotangent.dtype)
    product = cotangent * partial
    if not has_masks:
        return product
    if partial.op != "constant" or not math.isfinite(partial.value):
        product = select(cotangent.equals(0), 0, product)
    return select(partial.equals(0), 0, product) if selects else product
