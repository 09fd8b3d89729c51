"""Options of common functions that their main rules leave out."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.reducing import Axis, reduced_count
from s2sad_rules.families.numpy import padding, sorting  # noqa: F401 (their rules come first)
from s2sad_rules.runtime.follow.stand_ins import own_source
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Followed, bookkeeping, declared, pullback


class _PaddingByRank(Followed):
    """These modes are not linear, as the main rule needs, so NumPy's own source is followed."""

    def accepts(self, args: Args, kwargs: Kwargs) -> bool:
        mode = args[2] if len(args) > 2 else kwargs.get("mode")
        return getattr(mode, "value", mode) in ("maximum", "minimum", "median")  # or its literal


def _pad_by_source(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(own_source(np.pad), *args, **kwargs)


declared["numpy.pad"].insert(0, _PaddingByRank("numpy.pad", _pad_by_source))


@bookkeeping
def _levels_around(q: Array, count: int, method: str) -> tuple[Array, Array, Array]:
    """The levels of the entries on either side of `q`, and how far apart they are."""
    if method != "linear":
        raise Refusal(f"`quantile` has no derivative in its level for method={method!r}")
    xp, last = namespace(q), max(count - 1, 1)
    below = xp.maximum(xp.ceil(xp.asarray(q) * last) - 1, 0) / last
    above = xp.minimum(xp.floor(xp.asarray(q) * last) + 1, last) / last
    return below, above, above - below


@pullback("numpy.quantile", wrt="q")
def quantile_level_pullback(
    cotangent: Array,
    a: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    """At the level of an entry, the mean of the slopes on its two sides."""
    xp = namespace(a)
    below, above, width = _levels_around(q, reduced_count(a, axis), method)
    rise = xp.quantile(a, above, axis, keepdims=keepdims)
    rise = rise - xp.quantile(a, below, axis, keepdims=keepdims)
    return xp.sum(xp.reshape(cotangent * rise, (*shape_of(q), -1)), axis=-1) / width


@pullback("numpy.percentile", wrt="q")
def percentile_level_pullback(
    cotangent: Array,
    a: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    level = q / 100
    return (
        quantile_level_pullback(cotangent, a, level, axis, method=method, keepdims=keepdims) / 100
    )
