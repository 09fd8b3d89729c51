"""`scipy.spatial.distance`. Coinciding points have a distance with derivative zero."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.guards import flat_root
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import composite, constant, pullback


def _points(values: Array) -> Array:
    points = namespace(values).asarray(values, dtype=float)
    if points.ndim != 2:
        raise ValueError("the points must be a 2-dimensional array.")
    return points


def _angular(u: Array, v: Array, is_centred: bool, w: Array) -> Array:
    xp = namespace(u, v)
    if is_centred:
        u = u - xp.sum(w * u, axis=-1, keepdims=True) / xp.sum(w)
        v = v - xp.sum(w * v, axis=-1, keepdims=True) / xp.sum(w)
    lengths = xp.sqrt(xp.sum(w * u * u, axis=-1)) * xp.sqrt(xp.sum(w * v * v, axis=-1))
    return 1.0 - xp.clip(xp.sum(w * u * v, axis=-1) / lengths, -1.0, 1.0)


def _distances(u: Array, v: Array, metric: str, p: float, w: Array, V: Array, VI: Array) -> Array:
    """Between the points along the last axes of `u` and `v`."""
    xp = namespace(u, v)
    if u.shape[-1] != v.shape[-1]:
        raise ValueError("XA and XB must have the same number of columns.")
    if metric == "euclidean" and w is None:
        return xp.linalg.norm(u - v, axis=-1)
    w = xp.ones(u.shape[-1]) if w is None else xp.asarray(w)
    if metric in ("cosine", "correlation"):
        return _angular(u, v, metric == "correlation", w)
    gaps = u - v
    if metric == "sqeuclidean":
        return (gaps * gaps) @ w
    if metric == "euclidean":
        return flat_root(xp, (gaps * gaps) @ w)
    if metric == "seuclidean" and V is not None:
        return flat_root(xp, (gaps * gaps) @ (1 / xp.asarray(V, dtype=float)))
    if metric == "mahalanobis" and VI is not None:
        return flat_root(xp, xp.sum((gaps @ xp.asarray(VI)) * gaps, axis=-1))
    if metric == "cityblock":
        return xp.abs(gaps) @ w
    if metric == "chebyshev" or (metric == "minkowski" and p == np.inf):
        return xp.max(xp.where(w > 0, xp.abs(gaps), 0.0), axis=-1)
    if metric == "minkowski":
        return flat_root(xp, xp.abs(gaps) ** p @ w, p)
    raise Refusal(
        f"the distance {metric!r} has no rule with these options",
        "Use euclidean, sqeuclidean, cityblock, chebyshev, minkowski, cosine or correlation, "
        "or else seuclidean with `V` or mahalanobis with `VI`.",
    )


@composite("scipy.spatial.distance.cdist")
def cdist(
    XA: Array,
    XB: Array,
    metric: str = "euclidean",
    *,
    p: float = 2.0,
    w: Array = None,
    V: Array = None,
    VI: Array = None,
) -> Array:
    return _distances(_points(XA)[:, None], _points(XB)[None], metric, p, w, V, VI)


@composite("scipy.spatial.distance.pdist")
def pdist(
    X: Array,
    metric: str = "euclidean",
    *,
    p: float = 2.0,
    w: Array = None,
    V: Array = None,
    VI: Array = None,
) -> Array:
    points = _points(X)
    first, second = np.triu_indices(points.shape[0], 1)
    return _distances(points[first], points[second], metric, p, w, V, VI)


@pullback("scipy.spatial.distance.squareform", wrt="X", linear=True)
def squareform_pullback(d_out: Array, X: Array, force: Any = "no", checks: bool = True) -> Array:
    """A vector fills both triangles, but only the upper one of a matrix is read."""
    if X.ndim == 1:
        return (d_out + d_out.T)[np.triu_indices(d_out.shape[0], 1)]
    d_matrix = np.zeros(X.shape, d_out.dtype)
    d_matrix[np.triu_indices(X.shape[0], 1)] = d_out
    return d_matrix


constant("scipy.optimize.linear_sum_assignment")
