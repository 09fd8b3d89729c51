"""Compare `jit=True` with the plain call and with the emitted Python."""

import copy

import numpy as np

import s2sad


def assert_close(found, expected, tolerance=1e-10):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = list(found.values()), list(expected.values())
    assert type(found) is type(expected)
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance)
    elif isinstance(expected, int | str):
        assert found == expected
    elif isinstance(expected, float | np.generic | np.ndarray):
        assert np.result_type(found) == np.result_type(expected)
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def assert_agrees(function, *args, tolerance=1e-10, **options):
    """The value and what is left in the arguments are the plain call's."""
    plain_args, jit_args = copy.deepcopy(args), copy.deepcopy(args)
    value = function(*plain_args)
    gradient = s2sad.value_and_grad(function, **options)(*copy.deepcopy(args))[1]
    found = s2sad.value_and_grad(function, jit=True, **options)(*jit_args)
    assert_close(found, (value, gradient), tolerance)
    assert_close(jit_args, plain_args, tolerance)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)
