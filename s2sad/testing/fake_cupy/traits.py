"""What CuPy's functions do with their arguments, where the signature does not tell."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from s2sad.testing.fake_cupy.array import FakeArray


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Parameters that the host reads, so they may be lists and may not be device arrays.
HOST_PARAMETERS = _words("""
    axis axes axis1 axis2 shape newshape new_shape reps shift source destination pad_width s k
    kth strides window_shape dims dimensions indices_or_sections range bins requirements
    funclist dtype repeats N M num constant_values size q
""")
SEQUENCE_PARAMETERS = _words("""
    args arrs arys choicelist choices condlist lu_and_piv multi_index operands tup varargs xi
""")
# Functions that call `asarray` on their operands.
CONVERTING = _words("""
    allclose append array_equiv asarray_chkfinite atleast_1d atleast_2d atleast_3d average cross
    diag diagflat diff dstack fftshift gradient hstack ifftshift isclose ix_ require resize
    row_stack sliding_window_view tile tril triu unwrap vander vstack
""")
# Besides those, the functions whose first operand may be a scalar.
TAKING_SCALARS = _words("""
    angle arange around broadcast_arrays dft diag_indices einsum fftfreq hadamard helmert hilbert
    imag iscomplex isneginf isposinf kron lambertw linspace logspace nan_to_num polygamma real
    identity isreal mask_indices rfftfreq round spherical_yn tril_indices triu_indices
""")
# Functions that launch nothing and answer on the host.
INSPECTING = _words("""
    base_repr binary_repr can_cast common_type format_float_positional format_float_scientific
    iscomplexobj isfortran isrealobj isscalar may_share_memory min_scalar_type ndim next_fast_len
    result_type shape shares_memory size
""")
WRITING_FIRST_ARGUMENT = _words("copyto fill_diagonal place putmask shuffle")
KEEPING_ORDER = _words("asfortranarray astype require")

_SYNCING = _words("""
    argwhere array2string array_repr array_str asarray_chkfinite bincount compress cond delete
    expm extract flatnonzero histogram histogram2d histogramdd intersect1d lu lu_factor lu_solve
    mask_indices nanmax nanmin nonzero pinv place real_if_close save savetxt savez
    savez_compressed setdiff1d setxor1d tril_indices tril_indices_from trim_zeros triu_indices
    triu_indices_from union1d unique unique_all unique_counts unique_inverse unique_values
    unravel_index
""")


def syncs(name: str, arguments: Mapping[str, Any]) -> bool:
    """Does CuPy wait for the device in this call? Defaults are among the arguments."""
    return (
        name in _SYNCING
        or bool(arguments.get("check_finite"))
        or (name == "where" and arguments["x"] is None)
        or (name == "logsumexp" and arguments["b"] is not None)
        or (name == "average" and arguments["weights"] is not None)
        or (name in ("quantile", "percentile") and not isinstance(arguments["q"], int | float))
        or (name == "repeat" and isinstance(arguments["repeats"], FakeArray))
    )
