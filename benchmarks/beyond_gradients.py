"""The cost of a Hessian-vector product, and what checkpoints save on a long simulation."""

import functools

import inputs
import numpy as np
import workloads
from report import print_table
from timing import median_seconds, peak_bytes, timed

import s2sad

HVP_WORKLOADS = ["cispi", "phase_retrieval", "gaussian_process", "rosenbrock", "garch", "wave"]


def checkpointed_wave(speed, start, observed):
    before, now = start.copy(), start.copy()
    loss = 0.0
    for t in s2sad.checkpointed(range(len(observed))):
        inner = now[1:-1, 1:-1]
        laplacian = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * inner
        before[1:-1, 1:-1] = 2 * inner - before[1:-1, 1:-1] + speed * laplacian
        before, now = now, before
        loss += np.sum((now[5] - observed[t]) ** 2)
    return loss


def hvp_costs(names=HVP_WORKLOADS):
    """Columns of figures by workload. Each product is checked against differences of gradients."""
    columns = {"gradient, ms": {}, "hvp, ms": {}, "in gradients": {}}
    for name in names:
        function, (x, *rest) = getattr(workloads, name), inputs.arguments(name)
        gradient, direction = s2sad.grad(function), np.random.default_rng(1).normal(size=x.shape)
        product = functools.partial(s2sad.hvp(function), x, direction, *rest)
        ahead, behind = (gradient(x + step * direction, *rest) for step in (1e-7, -1e-7))
        expected = (ahead - behind) / 2e-7
        np.testing.assert_allclose(product(), expected, atol=1e-4 * np.abs(expected).max())
        calls = (functools.partial(gradient, x, *rest), product)
        first, second = (1e3 * median_seconds(call, 0.2) for call in calls)
        for column, figure in zip(columns.values(), (first, second, second / first), strict=True):
            column[name] = figure
    return columns


def checkpoint_costs(scale=10):
    """Columns of figures for `wave` at `scale` times its steps, with checkpoints and without."""
    args, short = inputs.arguments("wave", scale), inputs.arguments("wave")
    columns, gradients = {"time, s": {}, "peak memory, MB": {}}, []
    for name, function in ("range", workloads.wave), ("checkpointed", checkpointed_wave):
        gradient = s2sad.grad(function)
        gradient(*short)
        call = functools.partial(gradient, *args)
        columns["peak memory, MB"][name] = peak_bytes(call) / 1e6
        found, columns["time, s"][name] = timed(call)
        gradients.append(found)
    np.testing.assert_allclose(*gradients, atol=1e-9 * np.abs(gradients[0]).max())
    return columns


if __name__ == "__main__":
    print_table("Hessian times vector", hvp_costs(), HVP_WORKLOADS, ".3f")
    print_table("wave, 2,000 steps", checkpoint_costs(), ["range", "checkpointed"], ".1f")
