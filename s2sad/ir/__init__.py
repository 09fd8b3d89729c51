"""The small structured language that functions are lowered to and derivatives are written in.

In a lowered function each statement does one thing to operands: variables, literals, globals, and
displays or slices of those. A variable is assigned once, unless `Move`s assign it where control
flow joins. Derivatives use the same statements with nested expressions.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple


class Span(NamedTuple):
    """Where a statement came from: the line that runs it, and its source statement."""

    line: int
    statement: int
    text: str
    # For a statement that was inlined, the definition that it is from and the call to that.
    origin: Any = None
    caller: Span | None = None

    @property
    def site(self) -> Site:
        return self.caller, self.line


Site = tuple[Span | None, int]  # a line of the function, or of one call that was inlined into it


@dataclass(eq=False)
class Var:
    hint: str
    is_temp: bool = True  # the user gave it no name, so it may be folded into its one use
    adjoint_of: Var | None = None
    copy_of: Var | None = None  # it is this variable as a tape gives it back
    is_shared: bool = False  # a derivative whose data other variables hold too

    def __repr__(self) -> str:
        return f"{self.hint}@{id(self) % 9973}"


@dataclass(frozen=True, eq=False)
class Literal:
    value: Any


@dataclass(frozen=True)
class Global:
    """A global, builtin or closure variable that keeps its value, and module attributes of it."""

    path: tuple[str, ...]


@dataclass(frozen=True)
class Helper:
    """A dotted name that the compiler introduces, such as `rules.times`, `xp.cos` or `len`."""

    name: str


@dataclass(frozen=True)
class Op:
    """`kind` is one of:

    operator   `detail` is its name in the `operator` module
    call       the callee, then arguments; `detail` names the trailing keywords, None for `**`
    attribute  `detail` is the name
    index      the container and the index
    tuple, list, set, dict (keys and values in turn), slice, star
    format     an f-string; `detail` is its node, and the operands are its fields
    function   a `def` or `lambda`; `detail` is its node, and the operands are its defaults
    import     `detail` is the statement's node, which binds one name
    variable   a global or closure variable that may be rebound; `detail` is its name
    like       its operand, of which only the shape and dtype will be read, or if `detail` says
               so the address
    link       a call to another emitted function; `detail` is its derivative
    choice, and, or   Python's conditional expressions
    new        an empty instance of the class that is its operand
    is_a       whether its operand is the sort of value that `detail` describes
    narrow     its operand, known here to be of that sort, or with `detail[1]` false of any other
    maybe      its operand, which need not have been assigned

    These last only while a function is being simplified:

    closure    a function that is to be inlined; the operands are its defaults and its cells
    yield      what a generator that is to be inlined gives
    assume     something that an expansion relied on, and that is still to be proved
    """

    kind: str
    operands: tuple[Expr, ...] = ()
    detail: Any = None


Expr = Var | Literal | Global | Helper | Op
UNBOUND = Helper("rules.UNBOUND")
HALF_DONE = Helper("rules.HALF_DONE")  # a variable that a block was assigning when it raised
DISPLAYS = ("tuple", "list")


@dataclass(eq=False)
class Assign:
    """`target = value`. The target is a variable, a tuple of targets, or None."""

    target: Expr | None
    value: Expr
    span: Span | None = None
    is_removable: bool = False  # it neither raises nor has an effect
    was_in_place: bool = False  # the user wrote its operator as `+=` or the like


@dataclass(eq=False)
class Store:
    """`target = value` or `target += value` into an item, attribute, named variable or array."""

    target: Expr
    value: Expr
    span: Span | None = None
    operator: str | None = None


@dataclass(eq=False)
class Move:
    """Simultaneous copies into variables at which control flow joins."""

    pairs: list[tuple[Var, Expr]]
    span: Span | None = None


@dataclass(eq=False)
class If:
    test: Expr
    body: Block
    orelse: Block
    span: Span | None = None
    is_removable: bool = False  # once its blocks are empty


@dataclass(eq=False)
class Loop:
    """`for target in source`, or `while source` if there is no target.

    A `Move` before the loop and one that ends its body assign the carried variables. If `stop`
    is true after a pass, there are no more.
    """

    target: Expr | None
    source: Expr
    body: Block
    stop: Expr | None = None
    span: Span | None = None
    is_removable: bool = False  # once its body is empty


@dataclass(eq=False)
class With:
    """A block under a context manager that neither computes nor swallows exceptions."""

    manager: Expr
    body: Block
    span: Span | None = None


@dataclass(eq=False)
class Guarded(With):
    """The statements under a `try`. It has no manager."""


@dataclass(eq=False)
class Try(If):
    """`body` starts with a `Guarded` block. If that raises `test`, `orelse` runs instead."""


@dataclass(eq=False)
class Raise:
    operands: tuple[Expr, ...]  # the exception and its cause, as far as given
    span: Span | None = None


@dataclass(eq=False)
class Return:
    value: Expr
    span: Span | None = None


Statement = Assign | Store | Move | If | Loop | With | Raise | Return
Block = list[Statement]


@dataclass(eq=False)
class Function:
    """Its body ends in its only `Return`."""

    name: str
    parameters: list[Var]
    body: Block
    declarations: dict[str, str] = field(default_factory=dict)  # name: "global" or "nonlocal"
    cells: frozenset[str] = frozenset()  # its variables that nested functions read by name


def call(callee: Expr | str, *args: Expr, **kwargs: Expr) -> Op:
    function = Helper(callee) if isinstance(callee, str) else callee
    return Op("call", (function, *args, *kwargs.values()), tuple(kwargs))


def method(receiver: Expr, name: str, *args: Expr) -> Op:
    return call(attribute(receiver, name), *args)


def operator(name: str, *operands: Expr) -> Op:
    return Op("operator", operands, name)


def attribute(owner: Expr, name: str) -> Op:
    return Op("attribute", (owner,), name)


def item(container: Expr, key: Any) -> Op:
    return Op("index", (container, Literal(key)))


def table(entries: Mapping[Any, Expr]) -> Op:
    """A dict display with literal keys."""
    parts = [part for key, value in entries.items() for part in (Literal(key), value)]
    return Op("dict", tuple(parts))


def like(value: Expr) -> Op:
    return Op("like", (value,))


def is_op(expr: Expr | None, *kinds: str) -> bool:
    return isinstance(expr, Op) and expr.kind in kinds


def op_of(statement: object, *kinds: str) -> Op | None:
    """The operation that gives a statement its value, if it is of one of these kinds."""
    value = getattr(statement, "value", None)
    return value if isinstance(value, Op) and value.kind in kinds else None


def has_star(operands: Iterable[Expr]) -> bool:
    return any(is_op(operand, "star") for operand in operands)


def index_parts(index: Expr) -> tuple[Expr, ...]:
    return index.operands if isinstance(index, Op) and index.kind == "tuple" else (index,)


def is_object(expr: Expr) -> bool:
    """Is it a literal that has no spelling, such as a class or a function?"""
    return isinstance(expr, Literal) and not _is_spelled(expr.value)


def _is_spelled(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_spelled, value))
    return type(value) in (bool, int, float, complex, str, bytes, type(None), type(...))


def argument_lists(op: Op) -> tuple[list[Expr], list[tuple[Any, Expr]]]:
    """A call's positional arguments, and its others with their keywords. Each `**` has None."""
    split = len(op.operands) - len(op.detail)
    return list(op.operands[1:split]), list(zip(op.detail, op.operands[split:], strict=True))


def arguments(op: Op) -> tuple[list[Expr], dict[Any, Expr]]:
    """A call's positional and keyword arguments."""
    args, keywords = argument_lists(op)
    return args, dict(keywords)


def leaves(expr: Expr | None) -> Iterator[Expr]:
    if isinstance(expr, Op):
        for operand in expr.operands:
            yield from leaves(operand)
    elif expr is not None:
        yield expr


def all_leaves(exprs: Iterable[Expr]) -> list[Expr]:
    return [leaf for expr in exprs for leaf in leaves(expr)]


def subexpressions(exprs: Iterable[Expr]) -> list[Expr]:
    """These and all that is inside them, level by level."""
    found = list(exprs)
    for expr in found:
        found.extend(expr.operands if isinstance(expr, Op) else ())
    return found


def size(expr: Expr) -> int:
    """How many names an expression has in it."""
    return sum(not isinstance(leaf, Literal) for leaf in leaves(expr))


def variables(expr: Expr | None) -> list[Var]:
    if isinstance(expr, Op):
        return [var for operand in expr.operands for var in variables(operand)]
    return [expr] if isinstance(expr, Var) else []


def rewrite(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every node, operands first."""
    if isinstance(expr, Op):
        expr = Op(expr.kind, tuple([rewrite(part, change) for part in expr.operands]), expr.detail)
    return change(expr)


def blocks(statement: Statement) -> list[Block]:
    if isinstance(statement, If):
        return [statement.body, statement.orelse]
    return [statement.body] if isinstance(statement, Loop | With) else []


def walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in blocks(statement):
            yield from walk(inner)


def raises(block: Block) -> bool:
    return bool(block) and isinstance(block[-1], Raise)


def final_move(block: Block) -> Move | None:
    return block[-1] if block and isinstance(block[-1], Move) else None


def joined(block: Block) -> list[Var]:
    """The variables that a block's last `Move` assigns. In a loop's body, those that it carries."""
    return defines(move) if (move := final_move(block)) else []


def all_blocks(block: Block) -> list[Block]:
    """The block, and every block inside it."""
    return [block, *(inner for statement in walk(block) for inner in blocks(statement))]


def remove(block: Block, statements: Collection[Statement]) -> None:
    """Take these statements out, however deep they are."""
    for inner in all_blocks(block) if statements else ():
        inner[:] = [statement for statement in inner if statement not in statements]


def copied(block: Block) -> Block:
    """New statements over the same variables, which a pass may change without harm to the old."""
    copies = [replace(statement) for statement in block]
    for copy in copies:
        if isinstance(copy, If):
            copy.orelse = copied(copy.orelse)
        if isinstance(copy, If | Loop | With):
            copy.body = copied(copy.body)
    return copies


def renamed(block: Block, names: dict[Expr, Expr]) -> Block:
    """A copy that defines new variables, but for those in `names`, which gains the others."""
    block = copied(block)
    for var in all_defined(block):
        names.setdefault(var, replace(var))

    def change(expr: Expr) -> Any:
        return names.get(expr, expr) if isinstance(expr, Var | Global) else expr

    for statement in walk(block):
        rewrite_inputs(statement, change)
        if isinstance(statement, Move):
            statement.pairs = [(change(target), source) for target, source in statement.pairs]
        elif isinstance(statement, Assign | Loop) and statement.target is not None:
            statement.target = rewrite(statement.target, change)
    return block


def inputs(statement: Statement) -> list[Expr]:
    """The expressions that a statement itself evaluates, in order."""
    match statement:
        case Assign(value=value) | Return(value=value) | If(test=value) | With(manager=value):
            return [value]
        case Store(target, value, _, name):
            return [target, value] if name else [value, target]
        case Move(pairs):
            return [source for _, source in pairs]
        case Loop(source=source, stop=stop):
            return [source] if stop is None else [source, stop]
        case Raise(operands):
            return list(operands)


def all_inputs(block: Block) -> list[Expr]:
    return [expr for statement in walk(block) for expr in inputs(statement)]


def reads(statement: Statement) -> list[Var]:
    return [var for expr in inputs(statement) for var in variables(expr)]


def all_reads(block: Block) -> list[Var]:
    return [var for statement in walk(block) for var in reads(statement)]


def users(block: Block) -> defaultdict[Var, list[Statement]]:
    """The statements that read each variable, once for each read."""
    found = defaultdict(list)
    for statement in walk(block):
        for var in reads(statement):
            found[var].append(statement)
    return found


def among_loops(block: Sequence[Statement], but_for: Container[Statement] = ()) -> Block:
    """The statements from the first of its loops up to the last."""
    loops = [i for i, s in enumerate(block) if isinstance(s, Loop) and s not in but_for]
    return list(block[loops[0] : loops[-1]]) if loops else []


def defines(statement: Statement) -> list[Var]:
    if isinstance(statement, Move):
        return [target for target, _ in statement.pairs]
    return variables(statement.target) if isinstance(statement, Assign | Loop) else []


def all_defined(block: Block) -> list[Var]:
    return [var for statement in walk(block) for var in defines(statement)]


def rewrite_inputs(statement: Statement, change: Callable[[Expr], Expr]) -> None:
    def changed(expr: Expr) -> Expr:
        return rewrite(expr, change)

    match statement:
        case Assign() | Return():
            statement.value = changed(statement.value)
        case Store():
            statement.target, statement.value = changed(statement.target), changed(statement.value)
        case Move():
            statement.pairs = [(target, changed(source)) for target, source in statement.pairs]
        case If():
            statement.test = changed(statement.test)
        case Loop():
            statement.source = changed(statement.source)
            statement.stop = statement.stop and changed(statement.stop)
        case With():
            statement.manager = changed(statement.manager)
        case Raise():
            statement.operands = tuple(map(changed, statement.operands))


def replaced(expr: Expr, replacements: Mapping[Any, Expr]) -> Expr:
    """With other operands in the place of these variables or globals."""
    return rewrite(expr, lambda e: replacements.get(e, e) if isinstance(e, Var | Global) else e)


def substitute(block: Block, replacements: Mapping[Any, Expr]) -> None:
    """Replace variables or globals wherever the block reads them."""

    def change(expr: Expr) -> Expr:
        return replacements.get(expr, expr) if isinstance(expr, Var | Global) else expr

    for statement in walk(block):
        if any(leaf in replacements for expr in inputs(statement) for leaf in leaves(expr)):
            rewrite_inputs(statement, change)
