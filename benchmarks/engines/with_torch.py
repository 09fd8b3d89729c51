"""The workloads as a PyTorch user would write them for speed."""

from types import SimpleNamespace

import numpy as np
import torch
from inputs import each

from engines import GPUS, natural_in_torch
from engines.rewriting import eager_soft_dtw, next_interior, with_globals

LOOPS = ("garch", "runge_kutta", "wave", "soft_dtw")
SAME_NAMES = (
    "abs",
    "conj",
    "diag",
    "exp",
    "fft",
    "imag",
    "linalg",
    "log",
    "mean",
    "sin",
    "sum",
    "tanh",
)


def scatter(h, source, target, weight):
    messages = h.index_select(0, source) * weight[:, None]
    total = torch.zeros_like(h).index_add_(0, target, messages)
    buckets = target[:, None].expand_as(messages)
    peak = torch.full_like(h, -10.0).scatter_reduce(0, buckets, messages, "amax")
    return torch.sum(torch.tanh(total) * peak)


def wave(speed, start, observed):
    before, now, loss = start, start, 0.0
    for seen in observed:
        new = before.clone()
        new[1:-1, 1:-1] = next_interior(before, now, speed)
        before, now = now, new
        loss = loss + torch.sum((now[5] - seen) ** 2)
    return loss


def solve_triangular(matrix, vector, lower):
    return torch.linalg.solve_triangular(matrix, vector[:, None], upper=not lower)


def rewritten(name, place):
    doubles = {"dtype": torch.float64, "device": place}
    xp = SimpleNamespace(
        **{same: getattr(torch, same) for same in SAME_NAMES},
        pi=np.pi,
        array=torch.stack,
        eye=lambda n: torch.eye(n, **doubles),
        ones=lambda n: torch.ones(n, **doubles),
    )
    scope = with_globals(
        np=xp,
        math=SimpleNamespace(log=lambda x: torch.log(torch.as_tensor(x))),
        logsumexp=lambda x, axis=0: torch.logsumexp(x, axis),
        solve_triangular=solve_triangular,
    )
    soft_dtw = eager_soft_dtw(torch, lambda x: torch.tensor(x, **doubles))
    scope.update(scatter=scatter, wave=wave, soft_dtw=soft_dtw)
    return scope.get(name) or getattr(natural_in_torch, name)


def prepare(name, args, device, compiled):
    if compiled and name in LOOPS:
        raise NotImplementedError("torch.compile unrolls loops")
    place = "cuda" if device in GPUS else "cpu"  # its ROCm build says "cuda" too
    function = torch.compile(rewritten(name, place)) if compiled else rewritten(name, place)
    first, *rest = each(lambda array: torch.tensor(array, device=place), args)
    each(torch.Tensor.requires_grad_, first)

    def run():
        value = function(first, *rest)
        gradient = torch.autograd.grad(value, first)
        if place == "cuda":
            torch.cuda.synchronize()
        return value.detach(), gradient if isinstance(first, list | tuple) else gradient[0]

    return run, lambda tensor: tensor.resolve_conj().cpu().numpy()
