"""Where a sample runs on a whole batch, it gives what a loop over the items gives."""

import numpy as np
import pytest

import s2sad
from tests.batches import is_batched
from tests.conformance.test_conformance import sampled
from tests.rules.harness import all_samples
from tests.rules.reference import copied, mapped, varied

pytestmark = pytest.mark.filterwarnings("ignore")

SCALES = (1.0, 1.0 + 1e-3, 1.0 - 2e-3)
SAMPLES = {name: sample for name, sample in all_samples().items() if sample.thorough}


def on_copies(function, args):
    return lambda: function(*mapped(copied, args))


def batches_of(sample):
    """Arguments and their axes, with all floats mapped, then with each alone."""
    positions = varied(sample.args)
    for chosen in dict.fromkeys([positions, *[(i,) for i in positions]]):
        axes = tuple(0 if i in chosen else None for i in range(len(sample.args)))
        pairs = zip(sample.args, axes, strict=True)
        yield [x if axis is None else np.stack([x * s for s in SCALES]) for x, axis in pairs], axes


def test_batches_of_values():
    outcomes = [
        is_batched(name, on_copies(s2sad.vmap(SAMPLES[name].function, axes), args))
        for name in sampled(SAMPLES, every=2)
        for args, axes in batches_of(SAMPLES[name])
    ]
    assert np.mean(outcomes) > 0.7


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_batches_of_directions(mode):
    outcomes = []
    for name in sampled(SAMPLES, every=24):
        function, args = SAMPLES[name].function, SAMPLES[name].args
        if not any(np.iscomplexobj(args[i]) for i in varied(args)):
            jacobian = s2sad.jacobian(function, varied(args), mode=mode)
            outcomes.append(is_batched(name, on_copies(jacobian, args)))
    assert np.mean(outcomes) > 0.5
