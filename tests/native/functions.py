"""Every function that kernels can compute, found through the rules."""

import contextlib
import importlib

import numpy as np
import scipy.special

from s2sad.native.arrays.inputs import Kind
from s2sad.native.arrays.trace import can_trace
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.symbols import apply, operand
from s2sad_rules.table import forms, registry
from tests.rules.harness import is_installed

registry.refresh()


def can_fuse(rule):
    """Is that so for any dtype?"""
    dtypes = [np.float64] if rule.partials else [np.float64, np.int64]
    return any(can_trace(rule, (Kind(np.dtype(dtype)),) * rule.arity) for dtype in dtypes)


FUSED = {
    rule.name: rule
    for rules in forms.declared.values()
    for rule in rules
    if isinstance(rule, forms.Elementwise) and can_fuse(rule) and is_installed(rule.name)
}


def function_named(name):
    module, _, attribute = name.rpartition(".")
    return getattr(
        scipy.special if module == "math" else importlib.import_module(module), attribute
    )


def symbolic(name, dtype):
    return apply(name, *(operand(i, np.dtype(dtype)) for i in range(FUSED[name].arity)))


def names_for(dtype):
    found = []
    for name in sorted(FUSED):
        with contextlib.suppress(Declined, TypeError):
            symbolic(name, dtype)
            found.append(name)
    return found
