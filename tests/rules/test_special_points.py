"""Each sample again where optimisers start: at zeros, ones, equal entries and identity matrices.

Wherever the plain function is smooth there, the derivative is right, refused or warned of.
"""

import contextlib
import os
import warnings
import zlib

import numpy as np
import pytest

import s2sad
from tests.rules.harness import all_samples
from tests.rules.reference import copied, inner, leaves, mapped, random_like, shifted, varied

STEP = 1e-5


def with_zero_at(end):
    def change(x):
        x.flat[end] = 0
        return x

    return change


def identity(x):
    return x * 0 + np.eye(*x.shape[-2:]) if x.ndim > 1 else x


POINTS = {
    "zeros": np.zeros_like,
    "ones": np.ones_like,
    "equal entries": lambda x: np.full_like(x, x.flat[0]),
    "a leading zero": with_zero_at(0),
    "a trailing zero": with_zero_at(-1),
    "the identity": identity,
}


def special_arguments(sample):
    """One argument at a time is moved."""
    for position in varied(sample.args):
        given, seen = sample.args[position], [np.asarray(sample.args[position])]
        for name, change in POINTS.items() if np.size(given) else ():
            point = change(np.array(given))
            if not any(np.array_equal(point, other) for other in seen):
                seen.append(point)
                value = point if isinstance(given, np.ndarray) else type(given)(point)
                args = [*sample.args[:position], value, *sample.args[position + 1 :]]
                yield f"argument {position} at {name}", position, args


def smooth_slope(function, args, position, direction):
    """Weights for the result and their slope, or None unless both sides give the same."""

    def at(step):
        moved = mapped(copied, args)
        moved[position] = shifted(args[position], step * direction)
        return function(*moved)

    with contextlib.suppress(Exception):  # the point is outside the function's domain
        results = [at(k * STEP) for k in (-2, -1, 0, 1, 2)]
        forms = [[(np.shape(x), np.result_type(x)) for x in leaves(one)] for one in results]
        weights = mapped(lambda leaf: random_like(leaf, np.random.default_rng(0)), results[2])
        far_left, left, here, right, far_right = (inner(weights, one) for one in results)
        behind = (3 * here - 4 * left + far_left) / (2 * STEP)
        ahead = (4 * right - 3 * here - far_right) / (2 * STEP)
        is_smooth = abs(ahead - behind) < 1e-7 * (1 + abs(ahead)) and abs(ahead) < 1e3
        if is_smooth and abs(here) < 1e3 and forms.count(forms[0]) == 5:
            return weights, (ahead + behind) / 2
    return None


def linear_slope(function, args, position):
    """A direction, weights and their slope. A tied median is smooth only along lines."""
    first, second = (random_like(args[position], np.random.default_rng(seed)) for seed in (1, 2))
    found = [smooth_slope(function, args, position, d) for d in (first, second, first + second)]
    if None in found or found[0][1] + found[1][1] != pytest.approx(found[2][1], abs=1e-6):
        return None
    return first, *found[0]


# Differences of these mislead, because SciPy's own value is cut off around zero.
CUT_OFF = {
    "scipy_integrate-scipy.integrate.simpson-2",
    "scipy_special_rest-scipy.special.tklmbda-0",
}
INFINITE = pytest.mark.xfail(strict=True, reason="its entropy meets `entr` of an underflowed 0")
MARKS = {"scipy_distributions-scipy.stats.skewnorm-0": INFINITE}


def is_chosen(name, sample):
    """A fixed share of the samples, or all of them with S2SAD_TEST_ALL=1."""
    every = 1 if os.environ.get("S2SAD_TEST_ALL") else 12
    return sample.expect is None and name not in CUT_OFF and zlib.crc32(name.encode()) % every == 0


CHOSEN = [name for name, sample in all_samples().items() if is_chosen(name, sample)]


@pytest.mark.parametrize("name", [pytest.param(n, marks=MARKS.get(n, ())) for n in CHOSEN])
def test_special_points(name):
    sample, wrong = all_samples()[name], []
    for where, position, args in special_arguments(sample):
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if not (smooth := linear_slope(sample.function, args, position)):
                continue
            direction, weights, slope = smooth
            warnings.simplefilter("error", s2sad.GradientWarning)
            with contextlib.suppress(s2sad.UnsupportedError, s2sad.GradientWarning):
                argnums = varied(args)
                _, pullback = s2sad.vjp(sample.function, *mapped(copied, args), argnums=argnums)
                found = inner(direction, pullback(weights)[argnums.index(position)])
                if found != pytest.approx(slope, rel=1e-4, abs=1e-5):
                    wrong.append(f"{where}: {found:.4g} for {slope:.4g}")
    assert not wrong, "; ".join(wrong)
