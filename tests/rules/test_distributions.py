"""The restated methods of `scipy.stats` give SciPy's values, also at and beyond their limits."""

import itertools
import pkgutil

import numpy as np
import pytest
from scipy import stats

import s2sad
from s2sad_rules.families.scipy import stats as _  # noqa: F401 (it declares the rules)
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Composite, declared

RESTATED = [
    name
    for name, rules in declared.items()
    if isinstance(rules[0], Composite) and name.startswith("scipy.stats.")
]
POINTS = np.array([-30.0, -1.0, 0.0, 0.25, 1.0, 2.0, 3.0, 30.0, np.nan])
SHAPES = [-1.0, 0.0, 0.4, 1.0, 3.0]


@pytest.mark.parametrize("name", RESTATED)
def test_values_match_scipy(name):
    method = pkgutil.resolve_name(name)
    (rule,) = registry.rules_named(registry.name_of(method))
    places = [{}, {"loc": 1}]
    if hasattr(method.__self__, "pdf"):
        places += [{"loc": -1.0, "scale": 2.0}, {"scale": 0.0}, {"scale": -1.0}]
    for shapes in itertools.product(SHAPES, repeat=method.__self__.numargs):
        for place in places:
            with np.errstate(all="ignore"):
                expected = method(POINTS, *shapes, **place)
            found = rule.function(POINTS, *shapes, **place)
            np.testing.assert_allclose(
                found, expected, rtol=1e-12, atol=1e-15, err_msg=f"{shapes} {place}"
            )


@pytest.mark.parametrize("name", RESTATED)
def test_scalars_give_a_scalar(name):
    method = pkgutil.resolve_name(name)
    args = [1] * (1 + method.__self__.numargs)
    assert type(declared[name][0].function(*args)) is type(method(*args))


@pytest.mark.parametrize("shape", [0.0, 1e-12])
@pytest.mark.parametrize(
    ("name", "others"), [("kappa4", [0]), ("pearson3", []), ("genextreme", [])]
)
def test_a_shape_at_which_scipy_switches_formulas(name, others, shape):
    """Its values are flat or noisy close by, so the reference takes a long step."""

    def log_density(shape):
        return getattr(stats, name).logpdf(0.7, shape, *others)

    expected = (log_density(0.01) - log_density(-0.01)) / 0.02
    assert s2sad.grad(log_density)(shape) == pytest.approx(expected, rel=1e-3)
