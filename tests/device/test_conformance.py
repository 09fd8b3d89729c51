"""The conformance programs with their data on a device give NumPy's values and gradients."""

import pytest

from s2sad_rules.runtime import trees
from tests.conformance import judge
from tests.conformance.test_conformance import CASES, in_recorded_form
from tests.device.programs import check

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def cases_in(prefix):
    return [name for name in CASES if name.startswith(prefix)]


def check_case(device, name, function=None, **options):
    case = CASES[name]
    positions, tolerance = judge.positions(case), judge.tolerance(case) / 10
    return check(
        device, function or case.function, *case.args,
        model=case.function, argnums=positions, tolerance=tolerance, **options,
    )  # fmt: skip


def host_scalars(name):
    """Their gradients are Python numbers, so each has to be downloaded."""
    case = CASES[name]
    chosen = trees.leaves([case.args[position] for position in judge.positions(case)])
    return sum(isinstance(leaf, float | complex) for leaf in chosen)


@pytest.mark.parametrize("form", ["default", "recorded"])
@pytest.mark.parametrize("name", cases_in("gpu_adjoints."))
def test_no_pullback_waits_or_uploads(device, name, form):
    function = in_recorded_form(CASES[name].function) if form == "recorded" else None
    _, backward = check_case(device, name, function)
    assert backward.uploads == 0
    assert backward.syncs <= host_scalars(name)
