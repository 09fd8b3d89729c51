"""Habits of installed packages that once cost a refusal, or seconds at each call."""

import functools
import sys
import warnings
from types import FunctionType

import numpy as np
import pytest

import s2sad
from s2sad.analysis import session, signatures
from s2sad.driver import versions
from s2sad.frontend import source
from s2sad_rules.runtime.unseen import reach
from tests.language.checks import POINT, check, differentiates, refuses
from tests.support import recorded

PACKAGE = """
import inspect
import zlib

import numpy as np


class Model:
    def __init__(self, weights):
        self.weights = weights

    def energy(self):
        return pair_energy(self.weights)


for count in range(30):
    setattr(Model, f"setting_{count}", lambda self: None)


def pair_energy(r):
    return np.sum(4 * (r**-4 - r**-2))


def evaluate(model, scale):
    if not isinstance(model, Model):
        raise TypeError("not a model")
    return np.multiply(model.energy(), scale)


scope = {"pair_energy": pair_energy}
exec(compile("def generated(r): return pair_energy(r)", __file__, "exec"), scope)
generated = scope["generated"]


class Unit:
    registry = [[count] for count in range(2000)]

    def __init__(self):
        self.home = Unit.registry

    def __repr__(self):
        return "metre"


class Area(Model):
    def __init__(self):
        self.power = 2

    def __repr__(self):
        return f"metre ** {self.power}"


def measure(x, unit=Unit()):
    assert SIGNATURE.parameters["unit"].name == "unit" and repr(unit) == "metre"
    return np.sum(x * x)


SIGNATURE = inspect.signature(measure)


class Table:
    def __init__(self, rows):
        self.rows = rows

    @property
    def checksum(self):
        return zlib.crc32(self.rows)


def cube_root(target, is_newtons):
    low, high, root = 0.0, 4.0, 2.0
    for _ in range(50):
        if root**3 < target:
            low = root
        else:
            high = root
        root = (2 * root + target / root**2) / 3 if is_newtons else (low + high) / 2
    return root
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    home = tmp_path / "site-packages"
    home.mkdir()
    (home / "mechanics.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(home)
    yield __import__("mechanics")
    del sys.modules["mechanics"]


def calls_to(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)

    def noting(*args, **kwargs):
        calls.append(args)
        return function(*args, **kwargs)

    monkeypatch.setattr(owner, name, noting)
    return calls


def test_only_the_formulas_of_a_large_class_are_analysed(package, monkeypatch):
    compiled = calls_to(monkeypatch, versions, "_compile")
    check(lambda x: package.evaluate(package.Model(x), x[0]))
    is_recorded = {f.__name__: bool(options.recorded_because) for f, _, options, *_ in compiled}
    assert is_recorded["evaluate"] and is_recorded["energy"]
    assert not is_recorded["pair_energy"]


def test_a_bisection_warns_though_the_argument_has_another_slope(package):
    cube_root = recorded(package.cube_root)
    with pytest.warns(s2sad.GradientWarning, match="bisection.*`x`"):
        s2sad.grad(lambda x: x * cube_root(x, False))(2.3)
    with warnings.catch_warnings(action="error"):
        check(lambda x: x[2] * cube_root(x[2], True))


def test_a_refusal_names_the_property_that_was_read(package):
    with pytest.raises(s2sad.UnsupportedError, match=r"within `mechanics.Table.checksum`") as found:
        s2sad.grad(recorded(lambda x: x[0] * package.Table(x).checksum))(POINT)
    assert "register_differences(f)" in str(found.value)


def test_a_refusal_names_no_line_that_has_finished(package):
    energy = recorded(package.pair_energy)

    def loss(x):
        rows = np.sin(energy(x)) * x
        for _ in range(3):
            rows = rows * x + np.cos(rows) / 2
        return np.sum(rows) * package.Table(rows).checksum

    with pytest.raises(s2sad.UnsupportedError, match="checksum") as found:
        s2sad.grad(loss)(POINT)
    assert "energy" not in str(found.value)


def test_naming_a_unit_with_a_digit_does_not_search_its_package(package, monkeypatch):
    def loss(x):
        return package.evaluate(package.Model(x), len(repr(package.Area())))

    check(loss)
    walks = calls_to(monkeypatch, reach, "named_globals")
    s2sad.grad(loss)(POINT)
    assert len(walks) < 30


def test_generated_code_is_looked_for_once(package, monkeypatch):
    def loss(x):
        return package.generated(x)

    check(loss)
    searches = calls_to(monkeypatch, source, "_find")
    check(loss)
    assert not searches


def test_a_unit_is_named_without_a_search_of_its_registry(package, monkeypatch):
    def loss(x):
        return package.measure(x)

    check(loss)
    listed = calls_to(monkeypatch, reach.gc, "get_referents")
    s2sad.grad(loss)(POINT)
    assert len(listed) < len(package.Unit.registry)


@differentiates
def test_the_shape_of_a_broadcast(x):
    weights = np.arange(3.0)[:, None]
    both = np.broadcast(x, weights, x[0])
    return np.sum(np.ones(both.shape) * weights * x) / both.size


@refuses
def test_the_items_of_a_broadcast(x):
    return sum(a * b for a, b in np.broadcast(x, np.arange(3.0)[:, None]))


@refuses
def test_the_items_of_a_broadcast_scalar(x):
    return sum(a * b for a, b in np.broadcast(x[0], [1.0, x[1]]))


@refuses
def test_the_iterators_of_a_broadcast(x):
    return sum(np.broadcast(x[:, None], np.arange(3.0)).iters[0])


def test_a_function_under_a_decorator_from_pandas():
    pandas = pytest.importorskip("pandas")

    def energy(x, scale):
        return scale * np.sum(x**3)

    def wrapper(*args, **kwargs):
        return energy(*args, **kwargs)

    from_pandas = FunctionType(wrapper.__code__, vars(pandas), closure=wrapper.__closure__)
    decorated = functools.wraps(energy)(from_pandas)
    check(lambda x: decorated(x, scale=x[0]))


@differentiates
def test_linear_algebra_on_a_masked_array(x):
    observed = np.ma.array(x.reshape(2, 2))
    solved = np.linalg.solve(np.eye(2) + np.outer(x[:2], x[:2]), observed.T)
    return np.sum(solved**2) + np.linalg.det(observed) + np.abs(np.fft.fft(observed)).sum()


def _floored(distance):
    is_short = distance < 1e-9
    try:
        distance[is_short] = 1e-9
    except TypeError:
        distance = max(distance, 1e-9)
    return distance


@differentiates
def test_a_write_that_is_tried_on_a_scalar(x):
    return _floored(np.sum(x**2)) * np.sum(_floored(x**2))


MATERIALS = {"steel": {"density": 7.8, "grades": [1.0, 2.0]}, "oak": {"density": 0.7, "grades": []}}


def _mass(x):
    return np.sum(np.abs(MATERIALS["steel"]["density"] * x) ** 2) * MATERIALS["steel"]["grades"][-1]


def test_an_unchanged_table_is_not_described_again(monkeypatch):
    check(_mass)
    described = calls_to(monkeypatch, signatures, "_distinct")
    s2sad.grad(_mass)(POINT)
    assert not described


def test_a_table_that_changes_deep_inside(monkeypatch):
    check(_mass)
    monkeypatch.setitem(MATERIALS["steel"], "density", np.array([1j, 2, 3, 4]))
    check(_mass)


def test_a_table_whose_constant_gives_way_to_an_equal_variable():
    grades, hidden = MATERIALS["steel"]["grades"], functools.lru_cache(lambda: _mass)

    def loss(x, grade):
        before = hidden()(x)
        grades[-1] = grade
        return before + hidden()(x)

    try:
        slope = s2sad.grad(loss, 1)(POINT, 2.0)
    finally:
        grades[-1] = 2.0
    np.testing.assert_allclose(slope, _mass(POINT) / 2)


class Direction(np.ndarray):
    def __new__(cls, components):
        unit = np.array(components) / np.linalg.norm(components)
        made = super().__new__(cls, unit.shape, float, unit)
        made.plain = unit
        return made


@differentiates
def test_a_subclass_that_is_laid_over_an_array(x):
    direction = Direction(x)
    direction.plain[0] *= x[1]
    return float(direction[0] + direction[2] ** 2) + direction.plain[3]


def _grid(x):
    table = np.outer(x, np.sin(x))
    table.shape = (2, 8)
    return table


@differentiates
def test_a_result_that_is_reshaped_in_place(x):
    return np.sum(_grid(x)[1] ** 2)


def test_a_package_uses_up_the_budget_of_analysis_sooner(package, monkeypatch):
    def own_energy(r):
        return np.sum(4 * (r**-4 - r**-2))

    rounds = calls_to(monkeypatch, session.Session, "analyse")
    check(own_energy)
    check(package.pair_energy)
    assert rounds[-1][0].work > 4 * rounds[0][0].work
