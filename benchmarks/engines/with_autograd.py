"""The workloads as a user of autograd would write them: with no writes to arrays."""

import autograd
import autograd.numpy as anp
import numpy as np
from autograd.scipy.linalg import solve_triangular
from autograd.scipy.special import logsumexp

from engines.rewriting import eager_soft_dtw, next_interior, with_globals


def wave(speed, start, observed):
    rim = start.copy()
    rim[1:-1, 1:-1] = 0
    before, now, loss = start, start, 0.0
    for seen in observed:
        before, now = now, anp.pad(next_interior(before, now, speed), 1, "constant") + rim
        loss = loss + anp.sum((now[5] - seen) ** 2)
    return loss


SCOPE = with_globals(np=anp, math=anp, solve_triangular=solve_triangular, logsumexp=logsumexp)
SCOPE.update(wave=wave, soft_dtw=eager_soft_dtw(anp, float))


def prepare(name, args, device, compiled):
    if device != "cpu":
        raise NotImplementedError("autograd has no devices")
    if name == "scatter":
        raise NotImplementedError("autograd has no scatter")
    value_and_grad = autograd.value_and_grad(SCOPE[name])
    return lambda: value_and_grad(*args), np.conj
