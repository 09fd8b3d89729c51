"""The paths by which released written modules and pickles import names that have since moved."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

# The old module, the new one, and the names that must stay there.
_MOVED = {
    "families.averages": ("families.numpy.averages", "_aligned"),
    "families.conversion": ("families.numpy.conversion", "tolist"),
    "families.covariance": ("families.numpy.covariance", "_variables_in_rows cov"),
    "families.differences": (
        "families.numpy.differences",
        "_as_border _slopes sample_steps trapezoid trapezoid_areas",
    ),
    "families.editing": ("families.numpy.editing", "_promotable"),
    "families.grids": ("families.numpy.grids", "_assembled _depth_and_rank _kron_shapes"),
    "families.in_place": (
        "families.numpy.in_place",
        "_check_cast _cycled _diagonal_positions _index_along _index_of_flat _mask_for put",
    ),
    "families.linalg_composites": (
        "families.numpy.linalg_composites",
        "_cheapest_splits _count _positive_power _product",
    ),
    "families.mapping": ("families.numpy.sorting", "_in_hashed_order _occurrences"),
    "families.polynomials": ("families.numpy.polynomials", "_clenshaw _operands"),
    "families.scattering": ("arrays.reduceat", "reduce_segments"),
    "families.scipy_bessel": (
        "families.scipy.bessel",
        "_spherical_slope spherical_jn spherical_yn",
    ),
    "families.scipy_incomplete": ("families.scipy.incomplete", "_beta_density"),
    "families.scipy_integrate": ("families.scipy.integrate", "_WIDENS"),
    "families.scipy_linalg": (
        "families.scipy.linalg",
        "_LEAVES_OTHER_TRIANGLE _solve_assuming _solve_factored inv require_finite solve",
    ),
    "families.scipy_linalg_banded": ("families.scipy.linalg_banded", "_lower_triangle"),
    "families.scipy_linalg_factors": (
        "families.scipy.linalg_factors",
        "_exchanges_from _reordered lu",
    ),
    "families.scipy_linalg_functions": ("families.scipy.linalg_functions", "toeplitz"),
    "families.scipy_physics": ("families.scipy.physics", "_harmonic_dtype"),
    "families.scipy_spatial": ("families.scipy.spatial", "_distances _points"),
    "families.scipy_stats": (
        "families.scipy.stats",
        "LOG_ROOT_TWO_PI _inside _positive _scaled _standardised _supported cauchy_logpdf "
        "gamma_logpdf norm_logpdf",
    ),
    "families.ufunc_folds": ("families.numpy.ufunc_folds", "_running _segments _selected"),
    "functions": ("arrays.functions", "abs2 cis cispi abs_squared with_slope"),
    "matrices": (
        "arrays.matrices",
        "adjoint as_columns as_inexact identity_like oriented substitute triangle",
    ),
    "namespaces": ("arrays.namespaces", "is_complex is_inexact namespace shape_of"),
    "reducing": ("arrays.reducing", "reduced_count"),
    "residence": ("arrays.residence", "counting"),
    "runtime.fixed_points": ("solvers.fixed_points", "fixed_point"),
    "runtime.identity": ("runtime.boundary.identity", "stop_gradient"),
    "runtime.recomputing": (
        "runtime.boundary.recomputing",
        "checkpoint checkpointed call_checkpointed",
    ),
    "runtime.watching": ("runtime.memory.watching", "debug_nans"),
    "scatter": ("arrays.scatter", "gather scatter"),
    "shaping": (
        "arrays.shaping",
        "as_array axes_from_zero between flattened padded resized scipy_module slice_at",
    ),
    "stand_ins": ("runtime.follow.stand_ins", "fixed"),
}


def _forwarding(path: str, home: str, names: list[str]) -> ModuleType:
    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {path!r} has no attribute {name!r}")
        return getattr(importlib.import_module(home), name)

    module = ModuleType(path)
    vars(module)["__getattr__"] = find
    return module


def keep_alive() -> None:
    for old, (new, names) in _MOVED.items():
        path = f"s2sad_rules.{old}"
        sys.modules[path] = _forwarding(path, f"s2sad_rules.{new}", names.split())
