"""Riccati equations, differentiated at their solution through one Lyapunov equation."""

from __future__ import annotations

import numpy as np
import scipy

from s2sad_rules.arrays.matrices import adjoint
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.table.forms import pullback

Cotangents = tuple[Array, Array, Array, Array]


@pullback("scipy.linalg.solve_continuous_are", wrt=("a", "b", "q", "r"))
def solve_continuous_are_pullback(
    d_out: Array, result: Array, a: Array, b: Array, q: Array, r: Array, *, balanced: bool = True
) -> Cotangents:
    inputs = np.atleast_2d(b)
    gain = np.linalg.solve(np.atleast_2d(r), adjoint(inputs) @ result)
    closed, source = _common(np.atleast_2d(a) - inputs @ gain, d_out)
    d_q = scipy.linalg.solve_continuous_lyapunov(closed, -source)
    return _shaped_like((a, b, q, r), 2 * result @ d_q, d_q, gain)


@pullback("scipy.linalg.solve_discrete_are", wrt=("a", "b", "q", "r"))
def solve_discrete_are_pullback(
    d_out: Array, result: Array, a: Array, b: Array, q: Array, r: Array, *, balanced: bool = True
) -> Cotangents:
    dynamics, inputs = np.atleast_2d(a, b)
    weighted = adjoint(inputs) @ result
    gain = np.linalg.solve(r + weighted @ inputs, weighted @ dynamics)
    closed, source = _common(dynamics - inputs @ gain, d_out)
    d_q = scipy.linalg.solve_discrete_lyapunov(closed, source)
    return _shaped_like((a, b, q, r), 2 * result @ closed @ d_q, d_q, gain)


def _common(closed_loop: Array, d_out: Array) -> tuple[Array, Array]:
    """The loop and the Hermitian part of the cotangent, both complex if either is."""
    return closed_loop + 0 * d_out, (d_out + adjoint(d_out)) / 2 + 0 * closed_loop


def _shaped_like(given: Cotangents, d_a: Array, d_q: Array, gain: Array) -> Cotangents:
    found = (d_a, -d_a @ adjoint(gain), d_q, gain @ d_q @ adjoint(gain))
    a, b, q, r = [np.reshape(found[i], np.shape(given[i])) for i in range(4)]
    return a, b, q, r
