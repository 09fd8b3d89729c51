"""The conformance programs with their data on a device give NumPy's values and gradients."""

import pytest

from s2sad_rules.runtime.memory import trees
from tests.conformance import judge
from tests.conformance.test_conformance import CASES, in_recorded_form
from tests.device.programs import check

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


each_case = pytest.mark.parametrize("name", [n for n in CASES if n.startswith("gpu_adjoints.")])


def check_case(device, case, function):
    positions, tolerance = judge.positions(case), judge.tolerance(case) / 10
    _, backward = check(
        device, function, *case.args, model=case.function, argnums=positions, tolerance=tolerance
    )
    # The gradient of a Python number is one too, so it has to be downloaded.
    chosen = trees.leaves([case.args[position] for position in positions])
    assert backward.syncs <= sum(isinstance(leaf, float | complex) for leaf in chosen)
    assert backward.uploads == 0


@each_case
def test_explicit_form(device, name):
    check_case(device, CASES[name], CASES[name].function)


@each_case
def test_recorded_form(any_device, name):
    check_case(any_device, CASES[name], in_recorded_form(CASES[name].function))
