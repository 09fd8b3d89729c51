"""Every sample, through `s2sad.vjp`: in each form, precision, layout and array library."""

import contextlib
import zlib

import numpy as np
import pytest

import s2sad
from s2sad.testing import DeviceViolation, allow_host, watch_device
from s2sad_rules.arrays.namespaces import is_complex
from tests.rules import backends
from tests.rules.harness import all_samples
from tests.rules.reference import (
    assert_close,
    copied,
    cotangent_for,
    directions_for,
    expected_gradients,
    inner,
    is_inexact,
    leaves,
    mapped,
    plain_call,
    shifted,
    single,
    strided,
    tangent_by_differences,
    varied,
)
from tests.rules.twins import complex_twin, has_complex_twin
from tests.support import recorded

pytestmark = pytest.mark.filterwarnings("ignore:Arrays of 2-dimensional vectors")

ROUNDING = 1e-12
DIFFERENCES = 1e-6
SINGLE = 5e-4


def each_sample(keep=lambda sample: True):
    chosen = {name: sample for name, sample in all_samples().items() if keep(sample)}
    return pytest.mark.parametrize("sample", chosen.values(), ids=chosen)


def varied_arrays(sample):
    return tuple(i for i in varied(sample.args) if isinstance(sample.args[i], np.ndarray))


def assert_same_values(found, expected, what, tolerance=0.0):
    assert len(leaves(found)) == len(leaves(expected)), what
    for ours, theirs in zip(leaves(found), leaves(expected), strict=True):
        if not is_inexact(theirs):
            np.testing.assert_array_equal(ours, theirs, err_msg=what)
            continue
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype, f"{what} has the wrong dtype"
        assert_close(ours, theirs, tolerance, what)


def assert_gradients(gradients, args, expected, tolerance):
    for position, (gradient, arg, wanted) in enumerate(zip(gradients, args, expected, strict=True)):
        what = f"gradient {position}"
        assert np.asarray(gradient).dtype == np.asarray(arg).dtype, f"{what} has the wrong dtype"
        assert np.shape(gradient) == np.shape(arg), f"{what} has the wrong shape"
        assert_close(gradient, np.broadcast_to(wanted, np.shape(arg)), tolerance, what)


def tolerance_for(sample):
    return DIFFERENCES if sample.expect is None else ROUNDING


def check_on_host(sample, function, prepare, expected, tolerance):
    plain_result, plain_args = plain_call(sample, prepare)
    args = mapped(prepare, list(sample.args))
    argnums = varied(args)
    rounding = 1e-5 if prepare is single else ROUNDING  # a composite may order its sums its own way
    with np.errstate(all="ignore"):
        result, pullback = s2sad.vjp(function, *args, argnums=argnums)
        assert_same_values(result, plain_result, "the result", rounding)
        assert_same_values(args, plain_args, "an argument after the call", rounding)
        cotangent = mapped(prepare, cotangent_for(sample))
        gradients = pullback(cotangent)
    assert_gradients(gradients, [args[i] for i in argnums], expected, tolerance)
    assert_same_values(args, plain_args, "an argument after the pullback", rounding)
    assert_same_values(cotangent, mapped(prepare, cotangent_for(sample)), "the used cotangent")


@each_sample()
def test_explicit_form(sample):
    expected = expected_gradients(sample)
    check_on_host(sample, sample.function, copied, expected, tolerance_for(sample))


@each_sample()
def test_forward_mode(sample):
    """The tangent agrees with differences, and with the pullback: <v, J u> = <J* v, u>."""
    argnums, directions = varied(sample.args), directions_for(sample)
    plain_result, plain_args = plain_call(sample)
    args = mapped(copied, list(sample.args))
    with np.errstate(all="ignore"):
        result, tangent = s2sad.jvp(sample.function, args, mapped(copied, directions))
        _, pullback = s2sad.vjp(sample.function, *mapped(copied, sample.args), argnums=argnums)
        gradients = pullback(cotangent_for(sample))
    assert_same_values([result, args], [plain_result, plain_args], "the call", ROUNDING)
    for value, part in zip(leaves(result), leaves(tangent), strict=True):
        assert not is_inexact(value) or np.shape(part) == np.shape(value)
    forward = inner(cotangent_for(sample), tangent)
    moved = [directions[i] for i in argnums]
    scale = sum(np.abs(gradient).sum() for gradient in gradients) + 1
    is_narrowed = any(np.asarray(leaf).dtype.char in "fF" for leaf in leaves(result))
    rounding = (1e-7 if is_narrowed else 1e-10) * scale
    assert forward == pytest.approx(inner(moved, gradients), abs=rounding)
    if sample.expect is None and not is_narrowed:
        for found, expected in zip(leaves(tangent), tangent_by_differences(sample), strict=True):
            if expected is not None:
                is_known = np.isfinite(expected)
                assert_close(
                    np.asarray(found)[is_known], expected[is_known], DIFFERENCES, "the tangent"
                )


@each_sample(lambda sample: sample.thorough)
def test_recorded_form(sample):
    expected = expected_gradients(sample)
    check_on_host(sample, recorded(sample.function), copied, expected, tolerance_for(sample))


@each_sample(
    lambda sample: sample.thorough and any(np.ndim(sample.args[i]) for i in varied(sample.args))
)
def test_strided_arguments(sample):
    expected = expected_gradients(sample, strided)
    check_on_host(sample, sample.function, strided, expected, tolerance_for(sample))


@each_sample(has_complex_twin)
def test_complex_arguments(sample):
    twin = complex_twin(sample)
    check_on_host(twin, twin.function, copied, expected_gradients(twin), DIFFERENCES)


@each_sample(lambda sample: sample.single and varied_arrays(sample))
def test_single_precision(sample):
    check_on_host(sample, sample.function, single, expected_gradients(sample), SINGLE)


def check_on_backend(sample, backend, argnums, strictness=contextlib.nullcontext):
    """Returns the number of uploads in the pullback."""
    plain_result, plain_args = plain_call(sample)
    function = backend.translated(sample.function)
    args = mapped(backend.upload, list(sample.args))
    cotangent = mapped(backend.upload, cotangent_for(sample))
    with np.errstate(all="ignore"), strictness():
        result, pullback = s2sad.vjp(function, *args, argnums=argnums)
        with watch_device() as activity:
            gradients = pullback(cotangent)

    for ours, theirs in zip(
        leaves([result, args]), leaves([plain_result, plain_args]), strict=True
    ):
        if is_inexact(theirs):
            assert_close(backend.download(ours), theirs, 1e-9, "the result or an argument")
    for position, gradient in zip(argnums, gradients, strict=True):
        if isinstance(sample.args[position], np.ndarray):
            assert type(gradient) is type(args[position])
            assert gradient.device == args[position].device
    expected = dict(zip(varied(sample.args), expected_gradients(sample), strict=True))
    assert_gradients(
        [backend.download(gradient) for gradient in gradients],
        [sample.args[i] for i in argnums],
        [expected[i] for i in argnums],
        tolerance_for(sample),
    )
    return activity.uploads


def needs_the_host(sample, backend):
    """Does even the plain call wait for the device, or send data to it?"""
    function = backend.translated(sample.function)
    args = mapped(backend.upload, list(sample.args))
    try:
        with watch_device() as activity:
            function(*args)
    except DeviceViolation:
        return True
    return bool(activity.uploads or activity.syncs)


def each_sample_and_device():
    """The fake's HIP mode differs from its CUDA mode in what the libraries and atomics offer."""
    pairs = {
        f"{name}-{device}": (sample, device)
        for name, sample in all_samples().items()
        for device in backends.DEVICES
        if sample.device and varied_arrays(sample)
        if device != "hip" or any(word in name for word in ("linalg", "fft", "scatter", "gather"))
    }
    return pytest.mark.parametrize(("sample", "device"), pairs.values(), ids=pairs)


@each_sample_and_device()
def test_on_device(sample, device):
    with backends.DEVICES[device]() as backend:
        is_strict = not needs_the_host(sample, backend)
        if is_strict:
            assert check_on_backend(sample, backend, varied_arrays(sample)) == 0
        # The gradient of a Python scalar has to come back to the host.
        if not is_strict or varied_arrays(sample) != varied(sample.args):
            check_on_backend(sample, backend, varied(sample.args), allow_host)


@each_sample(lambda sample: sample.standard and varied_arrays(sample))
def test_with_the_array_api_standard(sample):
    with backends.standard() as backend:
        check_on_backend(sample, backend, varied(sample.args))


def is_chosen_for_second_order(sample):
    """One smooth sample of each rule: a complex one if there is any, as those have more to lose."""
    alike = [s for s in all_samples().values() if s.rule == sample.rule]
    smooth = [s for s in alike if s.nested and s.expect is None]
    return sample is max(smooth, key=lambda s: any(map(is_complex, s.args)), default=None)


def curved_loss(function, weights):
    """Its cotangents vary, so that even a linear rule's pullback is differentiated."""

    def loss(*args):
        total = 0.0
        for weight, leaf in zip(weights, leaves(function(*args)), strict=True):
            if weight is not None:
                total = total + np.sum(np.sin(np.real(weight * leaf)))
        return total

    return loss


@each_sample(is_chosen_for_second_order)
def test_second_derivatives(sample):
    """Both modes transform the same pullback, and compiling takes long, so each rule gets one."""
    argnums = varied(sample.args)
    direction = directions_for(sample)
    results = leaves(plain_call(sample)[0])
    weights = [
        None if weight is None else weight / np.abs(result).max(initial=1.0)
        for weight, result in zip(leaves(cotangent_for(sample)), results, strict=True)
    ]
    loss = curved_loss(sample.function, weights)

    def gradients(*args):
        _, pullback = s2sad.vjp(loss, *args, argnums=argnums)
        return pullback(1.0)

    def slope(*args):
        total = 0.0
        for position, gradient in zip(argnums, gradients(*args), strict=True):
            total = total + np.sum(np.real(np.conj(direction[position]) * gradient))
        return total

    def gradients_at(step):
        moved = zip(sample.args, direction, strict=True)
        return gradients(*[copied(x) if v is None else shifted(x, step * v) for x, v in moved])

    step = 1e-6
    pairs = zip(gradients_at(step), gradients_at(-step), strict=True)
    expected = [(ahead - behind) / (2 * step) for ahead, behind in pairs]
    args = mapped(copied, list(sample.args))
    if zlib.crc32(sample.rule.encode()) % 3:
        _, found = s2sad.jvp(gradients, args, mapped(copied, direction))
    else:
        found = s2sad.grad(slope, argnums)(*args)
    assert_gradients(found, [sample.args[i] for i in argnums], expected, DIFFERENCES)
