"""The conformance programs with their data on a device give NumPy's values and gradients."""

import numpy as np
import pytest

import s2sad
from s2sad.testing import allow_host
from s2sad_rules.arrays.namespaces import is_cupy_array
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
WHOLE += [("cuda", name, True) for name in PROGRAMS if "variational" in name]  # ranks come late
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


# Each does something that CuPy's arrays do otherwise than NumPy's, or not at all.
AS_ON_THE_HOST = (
    "checks_and_messages_do_not_disturb", "augmented_assignment_rebinds_scalars_only",
    "memory_order_decides_whether_reshape_is_a_view", "memory_order_after_a_loop",
    "boundary_set_through_a_column_major_view", "penalty_when_a_warning_is_raised",
    "fallback_when_a_matrix_is_singular", "loop_with_nditer", "nearest_rotation_from_the_identity",
)  # fmt: skip
REFUSED = ("interp_with_unsorted_nodes", "through_json", "memo_keyed_by_a_parameter")


def named(*functions):
    return [name for name, case in CASES.items() if case.function.__name__ in functions]


def on_device(device, case, function):
    args = [device.upload(x) if isinstance(x, np.ndarray) else x for x in clone(case.args)]
    with allow_host():
        found = s2sad.value_and_grad(function, judge.positions(case))(*args)
    return trees.mapped(lambda x: device.download(x) if is_cupy_array(x) else x, (*found, args))


@pytest.mark.parametrize("name", named(*AS_ON_THE_HOST))
def test_numpys_meaning_is_kept(any_device, name):
    case = CASES[name]
    judge.check(case, judge.Truth(case), *on_device(any_device, case, case.function))


def test_a_device_array_is_an_ndarray_in_the_recorded_form(any_device):
    case = CASES[named("checks_and_messages_do_not_disturb")[0]]
    value, *_ = on_device(any_device, case, in_recorded_form(case.function))
    assert value == pytest.approx(judge.Truth(case).value)


@pytest.mark.parametrize("name", named(*REFUSED))
def test_what_a_device_cannot_do_is_refused_at_its_line(any_device, name):
    with pytest.raises(s2sad.UnsupportedError, match=CASES[name].function.__name__):
        on_device(any_device, CASES[name], CASES[name].function)
