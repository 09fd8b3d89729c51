"""Differentiate a function on a device, and compare with the same call on NumPy arrays."""

import contextlib

import numpy as np

import s2sad
from s2sad.testing import watch_device
from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.runtime.memory import trees


def assert_same(device, found, expected, tolerance=1e-10):
    """The same nesting, dtypes and numbers. What is an array on the host is one on the device."""
    for ours, theirs in zip(trees.leaves(found), trees.leaves(expected), strict=True):
        ours = device.download(ours)
        if theirs is None:
            assert ours is None
            continue
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
        assert np.shape(ours) == np.shape(theirs)
        floor = tolerance * np.abs(theirs).max(initial=1e-3)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=floor)


def check(device, function, *args, model=None, argnums=None, tolerance=1e-10, **options):
    """`model` is the function for NumPy, if that is another. Returns both passes' activity."""
    argnums = tuple(range(len(args))) if argnums is None else argnums
    on_device = trees.mapped(device.upload, list(args))
    on_host = trees.mapped(lambda x: x.copy() if isinstance(x, np.ndarray) else x, list(args))
    expected_value, expected = s2sad.value_and_grad(model or function, argnums)(*on_host)
    with options.pop("forward", contextlib.nullcontext()), watch_device() as forward:
        value, pullback = s2sad.vjp(function, *on_device, argnums=argnums, **options)
    with device.xp.cuda.Device(0), watch_device() as backward:
        gradients = pullback(1.0)

    chosen = trees.leaves([on_device[position] for position in argnums])
    for leaf, gradient in zip(chosen, trees.leaves(gradients), strict=True):
        if is_inexact(leaf):
            assert type(gradient) is type(leaf)
            assert getattr(gradient, "device", None) == getattr(leaf, "device", None)
    assert_same(device, [value, gradients], [expected_value, expected], tolerance)
    return forward, backward
