"""Where a sample runs on a whole batch, it gives what a loop over the items gives."""

import numpy as np
import pytest

import s2sad
from s2sad.api.batching import runs
from tests.conformance.test_conformance import sampled
from tests.rules.harness import all_samples
from tests.rules.reference import assert_close, copied, is_inexact, leaves, mapped, varied

pytestmark = pytest.mark.filterwarnings("ignore")

SCALES = (1.0, 1.0 + 1e-3, 1.0 - 2e-3)
SAMPLES = {name: sample for name, sample in all_samples().items() if sample.thorough}


@pytest.fixture
def is_batched(monkeypatch):
    """Whether a call is batched. If it is, the same call with batching off must agree."""
    run = runs.Blocks.run

    def check(name, function, args):
        stacks = [None]
        spy = lambda *args, **kwargs: stacks.append(run(*args, **kwargs)) or stacks[-1]  # noqa: E731
        monkeypatch.setattr(runs.Blocks, "run", spy)
        found = leaves(function(*mapped(copied, args)))
        if stacks[-1] is None:
            return False
        monkeypatch.setattr(runs.Blocks, "run", lambda *args, **kwargs: None)
        for ours, theirs in zip(found, leaves(function(*mapped(copied, args))), strict=True):
            assert np.asarray(ours).dtype == np.asarray(theirs).dtype, name
            if is_inexact(theirs):
                assert_close(ours, theirs, 1e-4 if theirs.dtype.char in "efF" else 1e-9, name)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=name)
        return True

    return check


def batches_of(sample):
    """Arguments and their axes, with all floats mapped, then with each alone."""
    positions = varied(sample.args)
    for chosen in dict.fromkeys([positions, *[(i,) for i in positions]]):
        axes = tuple(0 if i in chosen else None for i in range(len(sample.args)))
        pairs = zip(sample.args, axes, strict=True)
        yield [x if axis is None else np.stack([x * s for s in SCALES]) for x, axis in pairs], axes


def test_batches_of_values(is_batched):
    outcomes = [
        is_batched(name, s2sad.vmap(SAMPLES[name].function, axes), args)
        for name in sampled(SAMPLES, every=2)
        for args, axes in batches_of(SAMPLES[name])
    ]
    assert np.mean(outcomes) > 0.7


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_batches_of_directions(mode, is_batched):
    outcomes = []
    for name in sampled(SAMPLES, every=12):
        function, args = SAMPLES[name].function, SAMPLES[name].args
        if not any(np.iscomplexobj(args[i]) for i in varied(args)):
            jacobian = s2sad.jacobian(function, varied(args), mode=mode)
            outcomes.append(is_batched(name, jacobian, args))
    assert np.mean(outcomes) > 0.5
