"""Losses and voltage quality of a five-bus grid, from a Newton-Raphson AC power flow."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from tests.conformance.cases import case, uniform

FROM = np.array([0, 0, 1, 1, 2, 3])
TO = np.array([1, 2, 2, 3, 4, 4])
BUSES = 5
PQ = np.arange(1, BUSES)


def admittance(r, x, shunt):
    lines = np.arange(len(FROM))
    incidence = sp.csr_matrix(
        (np.r_[np.ones(6), -np.ones(6)], (np.r_[lines, lines], np.r_[FROM, TO])), shape=(6, BUSES)
    )
    return (incidence.T @ sp.diags(1 / (r + 1j * x)) @ incidence + sp.diags(1j * shunt)).tocsr()


def jacobian(ybus, v):
    current = sp.diags(ybus @ v)
    voltage, direction = sp.diags(v), sp.diags(v / abs(v))
    by_size = (voltage @ (ybus @ direction).conj() + current.conj() @ direction).tocsr()
    by_angle = (1j * voltage @ (current - ybus @ voltage).conj()).tocsr()
    by_size, by_angle = by_size[PQ][:, PQ], by_angle[PQ][:, PQ]
    return sp.bmat([[by_angle.real, by_size.real], [by_angle.imag, by_size.imag]], format="csc")


@case(uniform(0.01, 0.03, 6), uniform(0.06, 0.2, 6), uniform(0.0, 0.05, 5), uniform(0.1, 0.4, 4))
def operating_cost(r, x, shunt, load):
    ybus = admittance(r, x, shunt)
    injected = np.concatenate([[0], -load * (1 + 0.3j)])
    size, angle = np.ones(BUSES), np.zeros(BUSES)
    for _ in range(10):
        v = size * np.exp(1j * angle)
        mismatch = (v * np.conj(ybus.dot(v)) - injected)[PQ]
        residual = np.hstack([mismatch.real, mismatch.imag])
        if np.linalg.norm(residual, np.inf) < 1e-13:
            break
        step = spsolve(jacobian(ybus, v), -residual)
        angle[PQ] += step[: len(PQ)]
        size[PQ] += step[len(PQ) :]
    return 100 * np.vdot(v, ybus @ v).real + np.sum((size - 1) ** 2)
