"""Complex versions of real samples, for functions that take complex arguments and have none."""

import dataclasses
import functools
import warnings

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import is_complex
from tests.rules.harness import all_samples, is_at_least
from tests.rules.reference import is_inexact, leaves, plain_call

# The plain call computes these for complex arguments, but s2sad refuses to differentiate that.
REAL_ONLY = {"scipy.special.digamma", "numpy.maximum.reduceat", "numpy.minimum.reduceat"}
REAL_ONLY |= {"scipy.sparse.linalg.eigsh"}  # its twins would not be Hermitian
REAL_ONLY |= {"numpy.unique_values"}  # complex ones come in hashed order, which defeats differences
if not is_at_least(scipy, "1.14"):
    REAL_ONLY |= {"scipy.special.hyp1f1"}  # its own complex values are wrong


@functools.cache
def complex_twin(sample):
    """None if the plain call raises or warns, or if the imaginary parts change nothing."""
    rng = np.random.default_rng(2)
    args = [
        x + 0.1j * rng.uniform(0.5, 1, x.shape)
        if isinstance(x, np.ndarray) and is_inexact(x)
        else x
        for x in sample.args
    ]
    twin = dataclasses.replace(sample, args=tuple(args))
    try:
        with warnings.catch_warnings(action="error"):
            result, _ = plain_call(twin)
    except Exception:
        return None
    is_usable = any(map(is_complex, args)) and any(map(is_complex, leaves(result)))
    return twin if is_usable else None


@functools.cache
def complex_sample(name):
    """A sample that shows this function with complex arguments, or whose twin does."""
    alike = [sample for sample in all_samples().values() if sample.rule == name]
    given = [sample for sample in alike if any(map(is_complex, sample.args))]
    if given or name in REAL_ONLY or name.startswith("scipy.stats"):
        return next(iter(given), None)
    return next((s for s in alike if s.expect is None and complex_twin(s)), None)


def has_complex_twin(sample):
    return sample is complex_sample(sample.rule) and not any(map(is_complex, sample.args))
