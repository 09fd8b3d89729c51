"""No public name of NumPy, `math` or `cmath` is forgotten, and the catalogue says what is so."""

import cmath
import importlib
import math

import numpy as np
import pytest
import scipy

from s2sad.cli import catalogue
from s2sad_rules.runtime.follow import attributes, restating
from s2sad_rules.table import registry
from tests.rules import pages
from tests.rules.harness import all_samples, is_at_least
from tests.rules.samples.numpy_source import BASES

# These take and give no differentiated numbers: types, settings, dates, files and text.
INERT = """
    __array_namespace_info__ base_repr binary_repr busday_count busday_offset busdaycalendar bytes_
    character complexfloating datetime64 datetime_as_string datetime_data dtype errstate flatiter
    flexible floating fromfile fromregex fromstring generic genfromtxt get_include get_printoptions
    getbufsize geterr geterrcall inexact info integer is_busday isnat ix_ load loadtxt mask_indices
    mintypecode ndarray ndindex number object_ printoptions set_printoptions setbufsize seterr
    seterrcall show_config show_runtime signedinteger str_ test timedelta64 typename ufunc
    unsignedinteger LinAlgError
"""
# Their text or file is watched at run time, in case a differentiated value is read back from it.
WRITERS = """
    array2string array_repr array_str format_float_positional format_float_scientific save savetxt
    savez savez_compressed
"""
# Deprecated, so that no sample may call them. They are other names for functions that have one.
DEPRECATED = ["row_stack", "in1d", "trapz", "tostring"]
# NumPy 2.0 still lists its own switches, and methods that only say that they are gone.
SWITCHES = ["_get_promotion_state", "_set_promotion_state", "_no_nep50_warning"]
GONE = ["itemset", "newbyteorder", "ptp"]

EVALUATORS = ["val", "val2d", "val3d", "grid2d", "grid3d", "vander", "vander2d", "vander3d"]
UFUNC_METHODS = ["reduce", "accumulate", "reduceat", "outer", "at"]


def is_known(name, function):
    has_rule = registry.rules_named(name) or registry.rules_named(registry.name_of(function))
    has_sample = any(sample.rule == name for sample in all_samples().values())
    return bool(has_rule or has_sample or function in restating.HANDLERS)


MODULES = {
    "numpy": np,
    "numpy.linalg": np.linalg,
    "numpy.fft": np.fft,
    "numpy.emath": np.emath,
    "numpy.lib.stride_tricks": np.lib.stride_tricks,
    "math": math,
    "cmath": cmath,
}


@pytest.mark.parametrize("home", MODULES)
def test_every_public_function_is_known(home):
    module = MODULES[home]
    public = getattr(module, "__all__", [name for name in dir(module) if name[0] != "_"])
    functions = {
        name: getattr(module, name)
        for name in set(public) - {*INERT.split(), *WRITERS.split(), *DEPRECATED, *SWITCHES}
    }
    unknown = [n for n, f in functions.items() if callable(f) and not is_known(f"{home}.{n}", f)]
    assert not sorted(unknown)


@pytest.mark.parametrize("basis", BASES)
def test_every_polynomial_evaluator_is_known(basis):
    home = f"numpy.polynomial.{basis}"
    for name in (BASES[basis] + suffix for suffix in EVALUATORS):
        assert is_known(f"{home}.{name}", getattr(importlib.import_module(home), name)), name


def test_every_member_of_an_array_is_known():
    public = {name for name in dir(np.ndarray) if name[0] != "_"}
    followed = attributes.LAYOUT_ATTRIBUTES | {"flat", "base", "setflags"}
    assert not [
        name
        for name in public - followed - {*DEPRECATED, *GONE}
        if not is_known(f"ndarray.{name}", getattr(np.ndarray, name))
    ]


def test_every_method_of_a_ufunc_is_known():
    ufuncs = {u for u in vars(np).values() if isinstance(u, np.ufunc) and not u.signature}
    methods = [
        getattr(ufunc, method)
        for ufunc in ufuncs
        for method in (UFUNC_METHODS if ufunc.nin == 2 else ["at"])
        if ufunc.nout == 1 and ufunc is not np.isnat
    ]
    assert not [m for m in methods if not registry.rules_named(registry.name_of(m))]


def test_the_catalogue_and_its_page_are_fresh():
    if not (is_at_least(np, "2.2") and is_at_least(scipy, "1.17")):
        pytest.skip("they list functions that these releases of the libraries lack")
    remedy = "run `python -m tests.rules.pages`"
    assert catalogue.TESTED.read_text() == pages.table(), remedy
    assert pages.PAGE.read_text() == pages.page(), remedy


def test_the_catalogue_has_each_name_once():
    found = {entry.name: entry for entry in catalogue.entries()}
    assert len(found) == len(catalogue.entries())
    assert found["numpy.linalg.solve"][1:5] == ("rule", True, True, True)
    assert found["math.exp"][1:5] == ("rule", False, True, False)
    assert found["numpy.argmax"].how == "constant"
    assert all(entry.reason for entry in found.values() if entry.how == "refused")
