"""The conformance programs with their data on a device give NumPy's values and gradients."""

import pytest

import s2sad
from s2sad.testing import allow_host
from s2sad_rules.runtime.memory import trees
from tests.conformance import judge
from tests.conformance.test_conformance import CASES, in_recorded_form
from tests.conformance.trees import clone
from tests.device.programs import check
from tests.rules import backends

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


PROGRAMS = [name for name in CASES if name.startswith("programs.")]
# These make thousands of launches, which only a real card gets through quickly.
LONG = ("arma", "burgers", "fdtd", "heat", "radial", "sinkhorn", "soft_dtw", "thin", "variational")
WHOLE = [("cuda", name, False) for name in PROGRAMS if not name.partition(".")[2].startswith(LONG)]
if "gpu" in backends.DEVICES:
    WHOLE += [("gpu", name, jit) for name in PROGRAMS for jit in (False, True)]


@pytest.mark.parametrize(("where", "name", "jit"), WHOLE)
def test_a_whole_program_runs_unmodified(where, name, jit):
    case = CASES[name]
    gradient = s2sad.value_and_grad(case.function, judge.positions(case), jit=jit, device="cuda")
    args = clone(case.args)
    with backends.DEVICES[where](), allow_host():
        value, gradients = gradient(*args)
    judge.check(case, judge.Truth(case), value, gradients, args)
