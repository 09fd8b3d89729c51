"""Every case in the folders beside this file, in each emitted form, against the plain call."""

import contextlib
import functools
import importlib.util
import inspect
import os
import re
import warnings
import zlib
from pathlib import Path

import pytest
import scipy

import s2sad
from tests.conformance import cases, counts, judge
from tests.conformance.trees import clone
from tests.rules.harness import is_at_least
from tests.support import as_if_large, recorded

# A kernel takes a fraction of a second to compile, so only these files get real ones.
COMPILED = {"gpu_adjoints.complex_broadcast"}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def all_cases():
    found = {}
    for path in sorted(Path(__file__).parent.glob("*/*.py")):
        module = f"{path.parent.name}.{path.stem}"
        if "from numba" in path.read_text() and not importlib.util.find_spec("numba"):
            continue  # it supports neither end of the range of versions
        if "spatial.transform" in path.read_text() and not is_at_least(scipy, "1.17"):
            continue  # `Rotation` is all compiled there
        cases.start_file(path.name)
        importlib.import_module(f"tests.conformance.{module}")
        assert cases.declared, f"{module} declares no case"
        for number, case in enumerate(cases.declared):
            name = f"{module}:{getattr(case.function, '__name__', 'callable')}"
            found[f"{name}-{number}" if name in found else name] = case
    return found


CASES = all_cases()


@functools.cache
def points(name):
    case = CASES[name]
    return [(case, judge.Truth(case)), *judge.nearby(case)]


def in_recorded_form(function):
    """Methods, partials and callable objects are reached through a recorded caller."""
    return recorded(function if inspect.isfunction(function) else lambda *args: function(*args))


def sampled(names, every):
    """A fixed share of the cases, or all of them with S2SAD_TEST_ALL=1."""
    every = 1 if os.environ.get("S2SAD_TEST_ALL") else every
    return [name for name in names if zlib.crc32(name.encode()) % every == 0]


@contextlib.contextmanager
def refusable(case):
    """A warning counts as a refusal, so a case that must differentiate must be quiet too."""
    try:
        with warnings.catch_warnings(action="error", category=s2sad.GradientWarning):
            yield
    except (s2sad.UnsupportedError, s2sad.GradientWarning) as refusal:
        if case.refusal == "never":
            raise
        assert re.search(r"\.py:\d+", str(refusal)), "a refusal must name a file and a line"
    else:
        assert case.refusal != "required", "it answered where no answer is right"


def check(name, differentiated):
    for point, truth in points(name):
        args = clone(point.args)
        with refusable(CASES[name]):
            judge.check(point, truth, *differentiated(*args), args)


@pytest.mark.parametrize("name", sampled(CASES, every=12))
def test_case_as_one_kernel(name, monkeypatch, kernel_cache):
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(kernel_cache))
    case = CASES[name]
    check(name, s2sad.value_and_grad(case.function, judge.positions(case), jit=True))


@pytest.mark.parametrize("form", ["default", "recorded", "jit"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, form, monkeypatch, kernel_cache):
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(kernel_cache))
    if name.partition(":")[0] in COMPILED:
        monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "0")
    as_if_large(monkeypatch)
    case = CASES[name]
    function = in_recorded_form(case.function) if form == "recorded" else case.function
    check(name, s2sad.value_and_grad(function, judge.positions(case), jit=form == "jit"))
    if form == "jit" and name.startswith(counts.FOLDERS):  # here its versions are at hand
        remedy = "run `python -m tests.conformance.counts` if they should change"
        assert counts.counted(case) == counts.kept()[name], remedy


@pytest.mark.parametrize("form", ["default", "recorded"])
@pytest.mark.parametrize("name", sampled(CASES, every=4))
def test_jvp_agrees_with_the_gradient(name, form):
    case, truth = points(name)[0]
    function = in_recorded_form(case.function) if form == "recorded" else case.function
    args = clone(case.args)
    with refusable(case):
        value, slope = s2sad.jvp(function, args, judge.direction(case))
        gradients = s2sad.grad(function, judge.positions(case))(*clone(case.args))
        judge.check_tangent(case, truth, value, slope, gradients, args)


SMOOTH = [name for name, case in CASES.items() if case.expect is None and case.refusal == "never"]


@pytest.mark.parametrize("name", sampled(SMOOTH, every=16))
def test_hvp_agrees_with_differences(name):
    case = CASES[name]
    gradient = s2sad.grad(case.function, judge.positions(case))
    _, product = s2sad.jvp(gradient, clone(case.args), judge.direction(case))
    judge.check_curvature(case, gradient, product)
