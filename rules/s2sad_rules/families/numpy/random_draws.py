"""Random draws, reparameterised: the generator gives a standard draw, which is then moved.

Each takes the same numbers from the stream as NumPy's own method does.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.indexing import numbered
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.follow.stand_ins import detached, fixed, stand_in
from s2sad_rules.table.forms import Function, bookkeeping, refused


def _of_both(*methods: str) -> list[str]:
    return [f"numpy.random.{cls}.{m}" for cls in ("Generator", "RandomState") for m in methods]


@bookkeeping
def _checked_size(method: Function, size: Any, *parameters: Array) -> Any:
    """An empty draw raises NumPy's errors and leaves the stream alone."""
    shape = np.broadcast_shapes(*map(np.shape, parameters))
    method(*parameters, size=(0, *shape))
    if size is None:
        return shape or None
    np.broadcast_to(np.empty(shape), size)
    return size


def _double(parameter: Any) -> Array:
    return np.asarray(parameter, dtype=np.float64)


def _as_drawn(value: Array, size: Any) -> Array:
    return float(value) if size is None else value


def _located(name: str) -> None:
    @stand_in(*_of_both(name))
    def draw(rng: Any, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
        method = getattr(rng, name)
        size = _checked_size(method, size, loc, scale)
        return _as_drawn(_double(loc) + _double(scale) * method(size=size), size)


def _scaled(name: str) -> None:
    @stand_in(*_of_both(name))
    def draw(rng: Any, scale: Array = 1.0, size: Any = None) -> Array:
        method = getattr(rng, name)
        size = _checked_size(method, size, scale)
        return _as_drawn(_double(scale) * method(size=size), size)


for _name in ("normal", "laplace", "logistic", "gumbel"):
    _located(_name)
for _name in ("exponential", "rayleigh"):
    _scaled(_name)


@stand_in(*_of_both("uniform"))
def uniform(rng: Any, low: Array = 0.0, high: Array = 1.0, size: Any = None) -> Array:
    size = _checked_size(rng.uniform, size, low, high)
    return _as_drawn(_double(low) + (_double(high) - _double(low)) * rng.random(size), size)


@stand_in(*_of_both("lognormal"))
def lognormal(rng: Any, mean: Array = 0.0, sigma: Array = 1.0, size: Any = None) -> Array:
    size = _checked_size(rng.lognormal, size, mean, sigma)
    return _as_drawn(np.exp(rng.normal(mean, sigma, size)), size)


@stand_in(*_of_both("gamma"))
def gamma(rng: Any, shape: Array, scale: Array = 1.0, size: Any = None) -> Array:
    size = _checked_size(rng.gamma, size, shape, scale)
    standard = rng.standard_gamma(fixed(shape, "the shape of a gamma draw"), size)
    return _as_drawn(_double(scale) * standard, size)


@stand_in("numpy.random.Generator.multivariate_normal")
def multivariate_normal(
    rng: Any,
    mean: Array,
    cov: Array,
    size: Any = None,
    check_valid: str = "warn",
    tol: float = 1e-8,
    *,
    method: str = "svd",
) -> Array:
    rng.multivariate_normal(detached(mean), detached(cov), 0, check_valid, tol, method=method)
    if method == "cholesky":
        return _correlated(rng, mean, np.linalg.cholesky(_double(cov)).T, size)
    if method == "eigh":
        variances, axes = np.linalg.eigh(_double(cov))
    else:
        axes, variances, _ = np.linalg.svd(_double(cov))
    return _correlated(rng, mean, (axes * np.sqrt(np.abs(variances))).T, size)


@stand_in("numpy.random.RandomState.multivariate_normal")
def legacy_multivariate_normal(
    rng: Any, mean: Array, cov: Array, size: Any = None, check_valid: str = "warn", tol: Any = 1e-8
) -> Array:
    rng.multivariate_normal(detached(mean), detached(cov), 0, check_valid, tol)
    _, variances, axes = np.linalg.svd(_double(cov))
    return _correlated(rng, mean, np.sqrt(variances)[:, None] * axes, size)


def _correlated(rng: Any, mean: Array, factor: Array, size: Any) -> Array:
    leading = () if size is None else np.broadcast_shapes(size)
    return _double(mean) + rng.standard_normal((*leading, len(factor))) @ factor


def _filling(name: str) -> None:
    @stand_in(f"numpy.random.Generator.{name}")
    def draw(rng: Any, *args: Any, out: Array, **kwargs: Any) -> Array:
        """Only an `out` that held differentiated values leads here."""
        out[...] = getattr(rng, name)(*args, out=detached(out), **kwargs)
        return out


for _name in ("random", "standard_normal", "standard_exponential"):
    _filling(_name)


# These only pick entries, so they run on the entries' numbers.


@stand_in(*_of_both("permutation"))
def permutation(rng: Any, x: Array, *args: Any, **kwargs: Any) -> Array:
    return np.ravel(x)[rng.permutation(numbered(x), *args, **kwargs)]


@stand_in("numpy.random.Generator.permuted")
def permuted(rng: Any, x: Array, *, axis: int | None = None, out: Array = None) -> Array:
    result = np.ravel(x)[rng.permuted(numbered(x), axis=axis)]
    if out is None:
        return result
    out[...] = result
    return out


@stand_in(*_of_both("shuffle"))
def shuffle(rng: Any, x: Any, *args: Any, **kwargs: Any) -> None:
    order = numbered(x) if isinstance(x, np.ndarray) else list(range(len(x)))
    rng.shuffle(order, *args, **kwargs)
    if isinstance(x, np.ndarray):
        x[:] = np.ravel(x)[order]
    else:  # a deque takes no slice
        for position, item in enumerate([x[i] for i in order]):
            x[position] = item


@stand_in(*_of_both("choice"))
def choice(
    rng: Any,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    p = fixed(p, "the probabilities of a choice")
    return np.ravel(a)[rng.choice(numbered(a), size, replace, p, *args, **kwargs)]


refused(
    *_of_both("binomial", "geometric", "logseries", "multinomial", "negative_binomial"),
    *_of_both("poisson", "zipf"),
    reason="a count has no pathwise derivative; use the score of its log-probability",
)
refused(
    *_of_both("beta", "chisquare", "dirichlet", "f", "noncentral_chisquare", "noncentral_f"),
    *_of_both("pareto", "power", "standard_gamma", "standard_t", "triangular", "vonmises"),
    *_of_both("wald", "weibull"),
    reason="only locations and scales are reparameterised; transform a standard draw yourself",
)
