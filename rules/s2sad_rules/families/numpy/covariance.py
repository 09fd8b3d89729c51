"""`numpy.cov` and `numpy.corrcoef`."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import Array, is_complex, namespace
from s2sad_rules.arrays.shaping import as_array
from s2sad_rules.table.forms import composite


def _variables_in_rows(data: Array, rowvar: bool) -> Array:
    if data.ndim > 2:
        raise ValueError("the data has more than 2 dimensions")
    return data.T if data.ndim == 2 and not rowvar else namespace(data).atleast_2d(data)


@composite("numpy.cov")
def cov(
    m: Array,
    y: Array = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array = None,
    aweights: Array = None,
    *,
    dtype: Any = None,
) -> Array:
    xp = namespace(m, y)
    data = _variables_in_rows(as_array(m, y), rowvar)
    if y is not None:
        extra = xp.atleast_2d(as_array(y, data))
        data = xp.concatenate([data, _variables_in_rows(extra, rowvar or extra.shape[0] == 1)])
    data = data.astype(xp.result_type(data, xp.float64) if dtype is None else dtype)
    if ddof is None:
        ddof = 0 if bias else 1

    if fweights is None and aweights is None:
        centred = data - xp.mean(data, axis=1, keepdims=True)
        weighted, freedom = centred, xp.float64(max(data.shape[1] - ddof, 0))
    else:
        reliability = 1.0 if aweights is None else xp.asarray(aweights, dtype=float)
        weights = reliability if fweights is None else xp.asarray(fweights) * reliability
        total = xp.sum(weights)
        centred = data - xp.sum(data * weights, axis=1, keepdims=True) / total
        weighted = centred * weights
        freedom = xp.maximum(total - ddof * xp.sum(weights * reliability) / total, 0.0)
    products = centred @ conj(weighted).T
    return (products * (1 / freedom)).astype(data.dtype).squeeze()


@composite("numpy.corrcoef")
def corrcoef(x: Array, y: Array = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    xp = namespace(x, y)
    covariance = cov(x, y, rowvar, dtype=dtype)
    if covariance.ndim == 0:
        return covariance / covariance
    deviation = xp.sqrt(xp.real(xp.diagonal(covariance)))
    ratios = covariance / deviation[:, None] / deviation
    # Only rounding takes a ratio past one, and there its derivative is zero anyway.
    if is_complex(ratios):
        return xp.clip(ratios.real, -1, 1) + 1j * xp.clip(ratios.imag, -1, 1)
    return xp.clip(ratios, -1, 1)
