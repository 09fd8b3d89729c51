"""Compare a call that runs on a whole batch with the same call item by item."""

from unittest import mock

import numpy as np

from s2sad.batching import runs
from s2sad_rules.runtime.memory.trees import leaves
from tests.rules.reference import assert_close, is_inexact


def is_batched(name, call):
    """Whether `call()` is batched. If it is, it must give the same with batching off."""
    run, stacks = runs.Blocks.run, [None]

    def spy(*args, **kwargs):
        stacks.append(run(*args, **kwargs))
        return stacks[-1]

    with mock.patch.object(runs.Blocks, "run", spy):
        found = leaves(call())
    if stacks[-1] is None:
        return False
    with mock.patch.object(runs.Blocks, "run", return_value=None):
        wanted = leaves(call())
    for ours, theirs in zip(found, wanted, strict=True):
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype, name
        if is_inexact(theirs):
            is_single = np.asarray(theirs).dtype.char in "efF"
            assert_close(ours, theirs, 1e-4 if is_single else 1e-9, name)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=name)
    return True
