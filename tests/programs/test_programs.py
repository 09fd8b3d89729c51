"""Whole programs in the style of their fields, which lean on SciPy, against the plain call."""

import importlib
from pathlib import Path

import pytest
import scipy

import s2sad
from tests.conformance import cases, judge
from tests.conformance.trees import clone
from tests.rules.harness import is_at_least

PROGRAMS = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"test_programs"})


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    if name == "robot_arm_control" and not is_at_least(scipy, "1.17"):
        pytest.skip("`Rotation` is all compiled in this SciPy")
    cases.start_file(f"{name}.py")
    importlib.import_module(f"tests.programs.{name}")
    (case,) = cases.declared
    args = clone(case.args)
    value, gradients = s2sad.value_and_grad(case.function, judge.positions(case))(*args)
    judge.check(case, judge.Truth(case), value, gradients, args)
