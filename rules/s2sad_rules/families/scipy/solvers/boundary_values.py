"""`solve_bvp`. Along each direction, the sensitivity solves a boundary value problem too."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.solvers.callbacks import Callback
from s2sad_rules.solvers.packing import Packing, largest_size
from s2sad_rules.solvers.roots import warn_unconverged
from s2sad_rules.solvers.solves import Site, Solve, solver
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping


@solver("scipy.integrate.solve_bvp")
def _solve_bvp(solve: Solve, given: Any, result: Any) -> Any:
    if solve.memory.holds_tracked([given.x, given.S]):
        cause = "`solve_bvp` has no rule for a mesh or a singular term that is differentiated"
        raise Refusal(cause, "Rescale the problem to a fixed interval.")
    if not result.success:
        warn_unconverged(solve.site)
    problem = _Problem(solve, given, result)
    outputs = fresh(problem.solution)
    solve.define(outputs, problem.parameters, problem.pull, problem.push)
    result.y, result.yp = outputs[:2]
    if result.p is not None:
        result.p = outputs[2]
    result.sol.c = solve.differentiated_as(result.sol.c, _cubics, result.x, result.y, result.yp)
    return result


def _cubics(x: Array, y: Array, slopes: Array) -> Array:
    """The coefficients of `sol`, the highest power first."""
    widths = np.diff(x)
    chords, left, right = np.diff(y) / widths, slopes[:, :-1], slopes[:, 1:]
    bends = (left + right - 2 * chords) / widths
    powers = [bends / widths, (chords - left) / widths - bends, left, y[:, :-1]]
    return np.transpose(np.array(powers), (0, 2, 1))


class _Problem:
    def __init__(self, solve: Solve, given: Any, result: Any) -> None:
        self._site, self._mesh = solve.site, result.x.copy()
        self.solution = fresh([result.y, result.yp] + ([] if result.p is None else [result.p]))
        count = len(self.solution)
        self._rate = solve.callback(given.fun, varied=range(1, count))
        self._ends = solve.callback(given.bc, varied=range(count))
        self.parameters = self._rate.parameters + self._ends.parameters
        self._options = {
            "S": None if given.S is None else np.kron(np.eye(2), given.S),
            "tol": given.tol,
            "bc_tol": given.bc_tol,
            "max_nodes": max(given.max_nodes, 10 * len(result.x)),
        }
        self._columns: list[list[Array]] = []

    def push(self, tangents: list[Any]) -> list[Array]:
        # Its tolerance is partly absolute.
        size = largest_size(Packing(self.parameters).pack(tangents))
        unit = [tangent / size for tangent in tangents]
        count, (y, _, *unknowns) = len(self._rate.parameters), self.solution
        found = scipy.integrate.solve_bvp(
            functools.partial(_rates, self._rate, unit[:count]),
            functools.partial(_conditions, self._ends, unit[count:]),
            self._mesh,
            *[np.concatenate([part, np.zeros_like(part)]) for part in (y, *unknowns)],
            **self._options,
        )
        nodes = np.searchsorted(found.x, self._mesh)  # it only adds nodes
        changes = [found.y[len(y) :, nodes], found.yp[len(y) :, nodes]]
        _check(self._site, found, self._mesh, changes, self._options["tol"])
        return [size * part for part in changes + [found.p[len(p) :] for p in unknowns]]

    def pull(self, cotangents: list[Array]) -> list[Any]:
        packing = Packing(self.parameters)
        if not self._columns:
            self._columns = [self.push(unit) for unit in packing.units()]
        totals = [
            sum([np.sum(scaled(conj(d), part)) for d, part in zip(cotangents, column, strict=True)])
            for column in self._columns
        ]
        return packing.unpack(np.real(np.array(totals)))


def _halves(arrays: Any) -> tuple[list[Array], list[Array]]:
    return [a[: len(a) // 2] for a in arrays], [a[len(a) // 2 :] for a in arrays]


def _rates(rate: Callback, direction: list[Any], x: Array, *unknowns: Array) -> Array:
    values, tangents = _halves(unknowns)
    found = rate.pushed([x, *values], tangents + direction)
    return np.concatenate([np.asarray(part) for part in found])


def _conditions(ends: Callback, direction: list[Any], *unknowns: Array) -> Array:
    values, tangents = _halves(unknowns)
    return np.concatenate([np.asarray(part) for part in ends.pushed(values, tangents + direction)])


@bookkeeping
def _check(site: Site, found: Any, mesh: Array, changes: list[Array], tolerance: float) -> None:
    if not found.success:
        site.warn("has not converged for the derivative", "Give it a finer mesh or more nodes.")
        return
    exact = found.y[len(changes[0]) :]
    between = scipy.interpolate.CubicHermiteSpline(mesh, *changes, axis=1)(found.x)
    if np.max(np.abs(between - exact)) > max(10 * tolerance, 1e-5) * np.max(np.abs(exact)):
        site.warn(
            "has a mesh that is too coarse for the derivative of `sol` between the nodes",
            "Start it from a finer mesh.",
        )
