"""Arrays laid out in blocks and on grids: `block`, `kron` and `meshgrid`."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.shaping import Axes, Shape, reshaped
from s2sad_rules.table.forms import bookkeeping, composite, pullback


@bookkeeping
def _depth_and_rank(blocks: Any) -> tuple[int, int]:
    """How deep the lists are nested, and the highest rank of a block."""
    if isinstance(blocks, tuple):
        raise TypeError("Only lists can be used to arrange blocks, not tuples.")
    if not isinstance(blocks, list):
        return 0, len(shape_of(blocks))
    found = [_depth_and_rank(block) for block in blocks]
    if len({depth for depth, _ in found}) != 1:
        raise ValueError("List depths are mismatched, or a list is empty.")
    return found[0][0] + 1, max(rank for _, rank in found)


def _assembled(xp: Any, blocks: Any, depth: int, rank: int) -> Array:
    if depth == 0:
        return xp.reshape(
            xp.asarray(blocks), (1,) * (rank - len(shape_of(blocks))) + shape_of(blocks)
        )
    return xp.concatenate([_assembled(xp, part, depth - 1, rank) for part in blocks], axis=-depth)


@composite("numpy.block")
def block(arrays: Any) -> Array:
    xp = namespace(arrays)
    depth, rank = _depth_and_rank(arrays)
    return _assembled(xp, arrays, depth, max(depth, rank)) if depth else xp.array(arrays)


@bookkeeping
def _kron_shapes(a: Array, b: Array) -> tuple[Shape, Shape, Shape]:
    """Shapes in which the axes of `a` and `b` alternate, and that of their product."""
    rank = max(a.ndim, b.ndim)
    outer, inner = ((1,) * (rank - array.ndim) + array.shape for array in (a, b))
    return (
        tuple(part for length in outer for part in (length, 1)),
        tuple(part for length in inner for part in (1, length)),
        tuple(blocks * length for blocks, length in zip(outer, inner, strict=True)),
    )


@composite("numpy.kron")
def kron(a: Array, b: Array) -> Array:
    xp = namespace(a, b)
    a, b = xp.asarray(a), xp.asarray(b)
    outer, inner, shape = _kron_shapes(a, b)
    return (a.reshape(outer) * b.reshape(inner)).reshape(shape)


@bookkeeping
def _repeated_axes(position: int, count: int, indexing: str) -> Axes:
    own = 1 - position if indexing == "xy" and count > 1 and position < 2 else position
    return tuple(axis for axis in range(count) if axis != own)


@pullback("numpy.meshgrid", wrt="xi", linear=True, several=True, view="maybe", passes_nan=True)
def meshgrid_pullback(
    d_out: tuple[Array, ...],
    *xi: Array,
    copy: bool = True,
    sparse: bool = False,
    indexing: str = "xy",
) -> list[Array]:
    xp = namespace(d_out)
    return [
        reshaped(xp.sum(d_out[i], axis=_repeated_axes(i, len(xi), indexing)), xi[i])
        for i in range(len(xi))
    ]
