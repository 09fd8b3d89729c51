"""The chain rule through rows that are combined into buckets, in both modes.

Row `i` of the matrix `rows` goes to row `keys[i]` of the matrix `before`, which gives `after`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj, has_no_nan, select, times
from s2sad_rules.arrays.indexing import as_rows, row_blocks, selection
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.reducing import as_weights
from s2sad_rules.arrays.residence import filled
from s2sad_rules.arrays.scatter import member_counts, scatter
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.table.forms import bookkeeping

# Of each entry of `after` in its entry of `before`, and of each row's bucket in that row.
Partials = tuple[Array, Array]


def bucket_cotangents(
    d_after: Array, partials: Partials, keys: Array, selects: bool
) -> tuple[Array, Array]:
    """Those of `before` and of `rows`."""
    in_before, in_rows = partials
    d_gathered = namespace(d_after).take(d_after, keys, axis=0)
    if selects:
        return select(d_after, in_before), select(d_gathered, in_rows)
    return times(d_after, conj(in_before)), times(d_gathered, conj(in_rows))


def add_gathered(d_rows: Array, d_after: Array, keys: Array, shares: Array | None) -> None:
    """Add to each row its share, by default all, of its bucket's cotangent, with no large copy."""
    for block in row_blocks(d_rows):
        gathered = d_after.take(keys[block], axis=0)
        d_rows[block] += gathered if shares is None else select(gathered, shares[block])


def bucket_tangent(t_before: Array, t_rows: Array, partials: Partials, keys: Array) -> Array:
    """That of `after`."""
    in_before, in_rows = partials
    return scatter("add", scaled(t_rows, in_rows), keys, into=scaled(t_before, in_before))


def winners(values: Array, extreme: Array, has_nan: bool) -> Array:
    """Where a NaN came through, it is the winner."""
    xp = namespace(extreme)
    values = xp.astype(values, extreme.dtype, copy=False)
    wins = values == extreme
    return wins | (xp.isnan(extreme) & xp.isnan(values)) if has_nan else wins


@bookkeeping
def extremum_partials(after: Array, before: Array | None, keys: Array, rows: Array) -> Partials:
    """Every entry has a winner, so there are no ties if there are as many winners as entries."""
    xp = namespace(after)
    has_nan = not has_no_nan(after)
    blocks = row_blocks(rows)
    wins = xp.concat(
        [winners(rows[b, :], xp.take(after, keys[b], axis=0), has_nan) for b in blocks]
    )
    if before is None:
        stays = xp.broadcast_to(member_counts(keys, after.shape[0], keys) == 0, after.shape)
    else:
        stays = winners(before, after, has_nan)
    if xp is np and np.count_nonzero(wins) + np.count_nonzero(stays) == after.size:
        return stays, wins
    real = xp.finfo(after.dtype).dtype
    wins, stays = xp.astype(wins, real), xp.astype(stays, real)
    share = 1 / xp.maximum(scatter("add", wins, keys, into=stays), filled(wins, (), 1))
    return stays * share, wins * xp.take(share, keys, axis=0)


def extreme_shares(before: Array, after: Array, index: Any, values: Array) -> Partials:
    """The partials of `maximum.at` and its kin, shaped like `after` and `after[index]`."""
    chosen = selection(after, index)
    matrix, rows = (chosen.buckets, chosen.width), as_rows(np.asarray(values), chosen)
    stays, wins = extremum_partials(
        after.reshape(matrix), before.reshape(matrix), chosen.keys, rows
    )
    return as_weights(stays, after).reshape(after.shape), as_weights(wins, after).reshape(
        chosen.shape
    )
