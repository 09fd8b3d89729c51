"""What rules declare about themselves is true. The compiler drops work on their word."""

import collections
import contextlib
import functools
import importlib
import inspect
import itertools
import math
import operator
import pkgutil
import types
import warnings
from unittest import mock

import numpy as np
import pytest

import s2sad
from s2sad.analysis import sampling
from s2sad.analysis.signatures import Describer, kind_of, nothing_is_active
from s2sad_rules.arrays.namespaces import field_of, is_array
from s2sad_rules.runtime.follow import elementwise_steps, rule_steps
from s2sad_rules.runtime.memory.layout import shares_data
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Composite, Elementwise, Primitive, Update, declared
from tests.rules.harness import all_samples, is_installed
from tests.rules.reference import (
    assert_close,
    copied,
    is_inexact,
    leaves,
    mapped,
    ones_like,
    varied,
)
from tests.rules.samples.scipy_special_rest import HAS_RAD2
from tests.support import recorded

pytestmark = pytest.mark.filterwarnings("ignore:Arrays of 2-dimensional vectors")

Call = collections.namedtuple("Call", "callee args kwargs")


def is_differentiable(rule):
    if isinstance(rule, Elementwise):
        return bool(rule.partials)
    return isinstance(rule, Primitive | Composite | Update)


@functools.cache
def names_of_rules():
    all_samples()  # they import the libraries, whose families then load
    registry.refresh()
    names = collections.defaultdict(list)
    for name, rules in declared.items():
        for rule in filter(is_differentiable, rules if is_installed(name) else ()):
            names[rule].append(name)
    return names


def each_rule(form=object, keep=lambda rule: True):
    rules = [rule for rule in names_of_rules() if isinstance(rule, form) and keep(rule)]
    return pytest.mark.parametrize("rule", rules, ids=[rule.name for rule in rules])


def callee_named(name):
    owner, _, member = name.partition(".")
    if owner != "ndarray":
        with contextlib.suppress(AttributeError):
            return operator.attrgetter(member)(importlib.import_module(owner))
        return pkgutil.resolve_name(name)  # in a submodule that is not imported yet

    def attribute_or_method(receiver, *args, **kwargs):
        found = getattr(receiver, member)
        return found(*args, **kwargs) if callable(found) else found

    return attribute_or_method


@functools.cache
def calls_made_by(sample):
    """The calls that each rule is asked to differentiate, with their arguments at the time."""
    calls = collections.defaultdict(list)

    def spy(name, args, kwargs):
        rule = registry.rule_for(name, args, kwargs)
        if is_differentiable(rule):
            snapshot = {keyword: mapped(copied, value) for keyword, value in kwargs.items()}
            calls[rule].append(Call(callee_named(name), mapped(copied, list(args)), snapshot))
        return rule

    args = mapped(copied, list(sample.args))
    watched = types.SimpleNamespace(**{**vars(registry), "rule_for": spy})
    no_shortcut = mock.patch.object(elementwise_steps, "_active_if_plain", return_value=None)
    with mock.patch.object(rule_steps, "registry", watched), no_shortcut, np.errstate(all="ignore"):
        s2sad.vjp(recorded(sample.function), *args, argnums=varied(args))
    return calls


def calls_of(rule):
    samples = [sample for sample in all_samples().values() if sample.rule in names_of_rules()[rule]]
    return [call for sample in samples for call in calls_made_by(sample)[rule]]


def is_public(rule):
    """The others are reached through a library's own code, or in test_array_edges.py."""
    is_internal = rule.name.startswith("s2sad_rules.") and rule.name.count(".") > 1
    return not (is_internal or rule.name.startswith(("cupy.", "ndarray.view")) or "._" in rule.name)


def code_of(rule):
    return getattr(getattr(rule, "function", None), "__code__", rule)


@each_rule(keep=is_public)
def test_some_sample_reaches_the_rule(rule):
    """The methods of the ufuncs share their code, so one sample serves many."""
    if "_rad2" in rule.name and not HAS_RAD2:
        pytest.skip("this SciPy's own value is wrong")
    if rule.name.startswith("math.") and not hasattr(math, rule.name.removeprefix("math.")):
        assert any(sample.rule == rule.name for sample in all_samples().values())
        return  # this Python is too old to make the call, so its sample runs the composite itself
    assert calls_of(rule) or any(
        calls_of(other) for other in names_of_rules() if code_of(other) is code_of(rule)
    )


def test_samples_name_real_functions():
    for name in {sample.rule for sample in all_samples().values()} - declared.keys():
        assert pkgutil.resolve_name(name) is not None


def test_emitted_code_can_tell_pullbacks_apart_by_name():
    primitives = [rule for rule in names_of_rules() if isinstance(rule, Primitive)]
    functions = {part.function for rule in primitives for part in rule.pullbacks}
    counts = collections.Counter(function.__name__ for function in functions)
    assert not [name for name in counts if counts[name] > 1 or not name.endswith("_pullback")]


def run(call):
    with warnings.catch_warnings(action="ignore"):
        return call.callee(*call.args, **call.kwargs)


def attempt(call):
    """The result in a list, which is empty if the function rejects these arguments."""
    with contextlib.suppress(Exception):
        return [run(call)]
    return []


def given(call, slot):
    return call.kwargs[slot] if isinstance(slot, str) else call.args[slot]


def changed(call, slots, change):
    """The call with `change` applied to each array or number in these slots."""
    args = [mapped(change, arg) if i in slots else arg for i, arg in enumerate(call.args)]
    kwargs = {k: mapped(change, v) if k in slots else v for k, v in call.kwargs.items()}
    return Call(call.callee, args, kwargs)


def slots_of(rule, call, parameters=None):
    """Where a call gives these parameters; by default, the differentiated ones."""
    slots = rule.slots(len(call.args), tuple(call.kwargs))
    parameters = parameters or [name for part in rule.pullbacks for name in part.wrt]
    return leaves([slots[name] for name in parameters if name in slots])


@each_rule(Primitive)
def test_view_and_several(rule):
    for call in calls_of(rule):
        result = run(call)
        assert rule.several or not isinstance(result, list | tuple)
        arrays = list(filter(is_array, leaves([call.args, list(call.kwargs.values())])))
        shared = [any(shares_data(out, array) for array in arrays) for out in leaves(result)]
        if rule.view == "never":
            assert not any(shared)
        if rule.view == "always" and is_array(given(call, slots_of(rule, call)[0])):
            assert all(shared)


def as_the_pullback_gets_it(rule, call):
    def convert(value):
        return np.asarray(value) if isinstance(value, list | tuple | range) else value

    def operand(slot, value):
        if slot not in slots_of(rule, call):
            return value
        return [convert(item) for item in value] if rule.sequence else convert(value)

    args = [operand(slot, value) for slot, value in enumerate(call.args)]
    return Call(call.callee, args, {k: operand(k, value) for k, value in call.kwargs.items()})


def pulled(rule, call, result, cotangent):
    """Pairs of a float or complex argument and its cotangent, straight from the pullbacks."""
    pairs = []
    for part in rule.pullbacks:
        slots = [slots_of(rule, call, [name]) for name in part.wrt]
        operands = [leaves([given(call, slot) for slot in group]) for group in slots]
        if not any(map(is_inexact, leaves(operands))):
            continue
        leading = [cotangent, result] if part.reads_result else [cotangent]
        with np.errstate(all="ignore"):
            found = part.function(*leading, *call.args, **call.kwargs)
        for group, answer in zip(operands, found if part.returns_tuple else [found], strict=True):
            pairs += zip(group, leaves(answer), strict=True) if group else []
    return [(operand, answer) for operand, answer in pairs if is_inexact(operand)]


def differentiable_calls(rule):
    """Each call as the pullbacks get it, and its result."""
    pairs = [(as_the_pullback_gets_it(rule, call), run(call)) for call in calls_of(rule)]
    return [(call, result) for call, result in pairs if any(map(is_inexact, leaves(result)))]


def cotangent_of(result, make):
    parts = mapped(lambda out: make(out) if is_inexact(out) else np.zeros(np.shape(out)), result)
    return tuple(parts) if isinstance(result, list | tuple) else parts


def assert_same_cotangents(found, expected, what):
    for (operand, ours), (_, theirs) in zip(found, expected, strict=True):
        if not np.iscomplexobj(operand):
            ours, theirs = np.real(ours), np.real(theirs)
        assert_close(ours, theirs, 1e-9, what)


def leanest_ones(out):
    return np.broadcast_to(1.0, np.shape(out)) if np.ndim(out) else 1.0


@each_rule(Primitive)
def test_pullbacks_keep_the_contract(rule):
    """They take a real, read-only or scalar cotangent, and give the argument's shape and field."""
    for call, result in differentiable_calls(rule):
        ones = cotangent_of(result, lambda out: np.ones_like(out)[()])
        try:
            dense = pulled(rule, call, result, ones)
        except Refusal:  # some results, such as the phase of an eigenvector, have no derivative
            with pytest.raises(Refusal):
                pulled(rule, call, result, cotangent_of(result, leanest_ones))
            continue
        lean = pulled(rule, call, result, cotangent_of(result, leanest_ones))
        assert_same_cotangents(lean, dense, "the pullback of a real broadcast view")
        values = leaves([result, call.args, list(call.kwargs.values())])
        is_real = not any(field_of(value) == "c" for value in values)
        for operand, cotangent in lean:
            assert rule.broadcasts or np.shape(cotangent) == np.shape(operand)
            assert not (is_real and np.iscomplexobj(cotangent))


def blanked(value):
    if not is_inexact(value):
        return value
    return np.full_like(value, np.nan) if is_array(value) else type(value)("nan")


@each_rule(Primitive, lambda rule: rule.linear)
def test_linear_pullbacks_ignore_the_values(rule):
    for call, result in differentiable_calls(rule):
        cotangent = cotangent_of(result, ones_like)
        blank = pulled(rule, changed(call, slots_of(rule, call), blanked), result, cotangent)
        assert_same_cotangents(blank, pulled(rule, call, result, cotangent), "without the values")


def is_finite(result):
    return all(np.isfinite(leaf).all() for leaf in leaves(result))


def with_one_entry_replaced(call, slots, bad):
    for operand in filter(is_inexact, leaves([given(call, slot) for slot in slots])):
        for index in np.ndindex(np.shape(operand)):
            spoilt = np.array(operand)
            spoilt[index] = bad
            yield changed(call, slots, lambda v, old=operand, new=spoilt: new if v is old else v)


@each_rule(Primitive, lambda rule: rule.passes_nan)
def test_a_nan_in_any_entry_reaches_the_result(rule):
    for call, result in differentiable_calls(rule):
        if not all(map(np.size, leaves(result))):
            continue
        for bad in (np.nan, np.inf, -np.inf):
            for variant in with_one_entry_replaced(call, slots_of(rule, call), bad):
                assert not any(map(is_finite, attempt(variant))), variant


def outline(result):
    if isinstance(result, list):  # analysis assumes nothing of a list's length
        return frozenset(map(outline, result))
    if isinstance(result, tuple):
        return tuple(map(outline, result))
    return is_array(result), np.ndim(result), field_of(result)


def variants_of_the_same_kinds(rule, call):
    everywhere = [*range(len(call.args)), *call.kwargs]
    for factor in (-1.0, 0.0):
        yield changed(call, everywhere, lambda v, f=factor: scaled(v, f) if is_inexact(v) else v)
    for length in (1, 2):
        yield changed(call, everywhere, lambda v, n=length: cropped(v, n) if is_array(v) else v)
    axes = slots_of(rule, call, ["axis"]) if isinstance(rule, Primitive) else everywhere
    for slot in set(everywhere) - set(axes):
        if type(given(call, slot)) is int:
            yield from (changed(call, [slot], lambda _, n=number: n) for number in (0, 1, 2))


def scaled(value, factor):
    value = copied(value)
    with np.errstate(invalid="ignore"):
        value *= factor
    return value


def cropped(array, length):
    part = array[(*[slice(length)] * array.ndim, ...)].copy()
    if part.dtype.kind == "i":
        part %= length  # LAPACK follows a pivot without checking it
    return part


def has_open_rank(rule, call):
    """Do the compiler's own samples show that sizes decide it, as for `cov` of one variable?"""
    describe = Describer()
    args = [kind_of(describe(arg, nothing_is_active), None) for arg in call.args]
    return getattr(sampling.result_kind(rule.name, args, {}, False), "rank", 0) is None


@each_rule(Primitive | Composite, lambda rule: not rule.varying)
def test_kinds_of_the_arguments_decide_the_kind_of_the_result(rule):
    for call in calls_of(rule):
        for variant in variants_of_the_same_kinds(rule, call):
            for result in attempt(variant):
                if outline(result) != outline(run(call)):
                    assert field_of(result) == field_of(run(call)), variant
                    assert has_open_rank(rule, call), variant


EDGES = [np.float64(value) for value in (0, 1, -1, 0.5, 2, -3)]


def results_at(rule, points):
    """Pairs of operands and a result, under each name of the rule."""
    for name in names_of_rules()[rule]:
        for point in points:
            for result in attempt(Call(callee_named(name), point, {})):
                yield point, result


@each_rule(Elementwise, lambda rule: not rule.singular)
def test_partials_are_finite_where_the_result_is(rule):
    for point, result in results_at(rule, list(itertools.product(EDGES, repeat=rule.arity))):
        for position in rule.partials if is_finite(result) else ():
            with np.errstate(all="ignore"):
                partial = rule.partial(position, np, np.asarray(result)[()], point)
            assert is_finite(partial), (position, point)


@each_rule(Elementwise, operator.attrgetter("passes_nan_from"))
def test_a_nan_in_an_operand_reaches_the_result(rule):
    for position in rule.passes_nan_from:
        values = [EDGES] * rule.arity
        values[position] = np.array([np.nan, np.inf, -np.inf])
        for point, result in results_at(rule, list(itertools.product(*values))):
            assert not is_finite(result), point


@each_rule(Elementwise, lambda rule: not rule.may_alias)
def test_elementwise_results_are_new(rule):
    points = [[np.full(2, value)] * rule.arity for value in (1.0, 1.0 + 1j)]
    for point, result in results_at(rule, points):
        assert not shares_data(result, point[0])


def is_misread(ours, theirs):
    """Would a call give our parameter another meaning than the function's own?"""
    if ours.kind is ours.VAR_KEYWORD:
        return False
    is_absent = theirs.default is theirs.empty or type(theirs.default).__name__ in SENTINELS
    if ours.default is not ours.empty and not is_absent and ours.default != theirs.default:
        return ours.default is not None  # ours is None where the value does not matter
    name = RENAMED.get(theirs.name, theirs.name)
    return ours.name not in (name, theirs.name) and ours.POSITIONAL_ONLY not in (
        ours.kind,
        theirs.kind,
    )


RENAMED = {"newshape": "shape"}  # since NumPy 2.0
SENTINELS = ("_NoValueType", "object")


@each_rule(Primitive | Composite, lambda rule: not rule.name.startswith(("s2sad", "cupy")))
def test_parameters_have_their_own_places_and_defaults(rule):
    is_primitive = isinstance(rule, Primitive)
    signature = rule.pullbacks[0].signature if is_primitive else inspect.signature(rule.function)
    try:
        theirs = inspect.signature(pkgutil.resolve_name(rule.name)).parameters
    except (ValueError, ImportError, AttributeError):  # compiled, or a method of arrays
        return
    if any(p.kind is p.VAR_POSITIONAL for p in [*theirs.values(), *signature.parameters.values()]):
        return
    pairs = zip(signature.parameters.values(), theirs.values(), strict=False)
    pairs = [(a, theirs.get(a.name, a) if a.kind is a.KEYWORD_ONLY else b) for a, b in pairs]
    assert not [(ours, other) for ours, other in pairs if is_misread(ours, other)]
