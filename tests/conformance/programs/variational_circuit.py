"""Transverse-field Ising energy of a layered variational circuit on a state-vector simulator."""

from functools import reduce

import numpy as np
from scipy.linalg import expm

from tests.conformance.cases import case, uniform

I2 = np.eye(2)
X = np.array([[0, 1], [1, 0]], dtype=complex)
Y = np.array([[0, -1j], [1j, 0]])
Z = np.diag([1.0, -1.0])


def ry(theta):
    c, s = np.cos(theta / 2), np.sin(theta / 2)
    return np.array([[c, -s], [s, c]], dtype=np.complex128)


def rz(theta):
    return np.diag([np.exp(-0.5j * theta), np.exp(0.5j * theta)])


def exchange(theta):
    return expm(-0.5j * theta * (np.kron(X, X) + np.kron(Y, Y)))


class Register:
    def __init__(self, n):
        self.n = n
        self.psi = np.zeros([2] * n, dtype=complex)
        self.psi[(0,) * n] = 1

    def apply(self, gate, *wires):
        k = len(wires)
        out = np.tensordot(gate.reshape([2] * (2 * k)), self.psi, (list(range(k, 2 * k)), wires))
        self.psi = np.moveaxis(out, list(range(k)), wires)
        return self

    def expectation(self, paulis):
        op = reduce(np.kron, [paulis.get(q, I2) for q in range(self.n)])
        ket = self.psi.ravel()
        return np.real(ket.conj() @ op @ ket)


@case(uniform(-np.pi, np.pi, 2, 4, 3), 0.7)
def ising_energy(angles, field):
    n = angles.shape[1]
    reg = Register(n)
    for layer in angles:
        for q in range(n):
            reg.apply(ry(layer[q, 0]), q).apply(rz(layer[q, 1]), q)
        for q in range(n):
            reg.apply(exchange(layer[q, 2]), q, (q + 1) % n)
    zz = sum(reg.expectation({q: Z, q + 1: Z}) for q in range(n - 1))
    return -zz - field * sum(reg.expectation({q: X}) for q in range(n))
