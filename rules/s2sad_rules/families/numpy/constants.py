"""Pure functions through which no derivative flows: queries, indices, tests and fixed arrays.

None of them has side effects or returns a view of an argument, so the compiler may run them on
samples to learn what they give. `varying` marks those for which samples would mislead it.
"""

from __future__ import annotations

from s2sad_rules.table.forms import constant


def _declare(prefix: str, names: str, varying: bool = False) -> None:
    constant(*[f"{prefix}.{name}" for name in names.split()], varying=varying)


# Arrays that depend on shapes and dtypes alone.
_declare("numpy", "zeros ones empty zeros_like ones_like empty_like eye identity tri")
_declare("numpy", "bartlett blackman hamming hanning")

# Shapes and types.
_declare("numpy", "shape ndim size broadcast_shapes isscalar iscomplexobj isrealobj isfortran")
_declare("numpy", "result_type promote_types can_cast issubdtype isdtype common_type finfo iinfo")
_declare("numpy", "shares_memory may_share_memory")
_declare("numpy", "min_scalar_type", varying=True)

# Positions.
_declare("numpy", "argmax argmin nanargmax nanargmin argsort argpartition lexsort")
_declare("numpy", "nonzero flatnonzero argwhere count_nonzero searchsorted digitize")
_declare("ndarray", "argmax argmin argsort argpartition nonzero searchsorted")
_declare("numpy", "triu_indices tril_indices triu_indices_from tril_indices_from")
_declare("numpy", "diag_indices_from ravel_multi_index")
_declare("numpy", "diag_indices indices unravel_index", varying=True)
constant("numpy.where", arity=1)

# Tests.
_declare("numpy", "any all isclose allclose array_equal array_equiv isin")
_declare("numpy", "isreal iscomplex isposinf isneginf linalg.matrix_rank")
_declare("ndarray", "any all is_integer")
_declare("math", "isclose")
_declare("cmath", "isclose")
for _test in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"):
    _declare(f"numpy.{_test}", "outer")
for _test in ("logical_and", "logical_or", "logical_xor"):
    _declare(f"numpy.{_test}", "outer reduce accumulate")

# Integers and bits.
_declare("numpy", "gcd lcm bitwise_count packbits unpackbits")
_declare("math", "comb perm factorial gcd lcm isqrt ulp")

# Conversions to integers and truth values, and plans that depend on shapes alone.
_declare("numpy", "int8 int16 int32 int64 longlong uint8 uint16 uint32 uint64 ulonglong bool")
_declare("numpy", "einsum_path iterable", varying=True)
