"""What the peers' rewrites of the workloads share."""

import types

import workloads


def with_globals(**names):
    """The workloads, looking up np, math and the SciPy functions in a peer's namespace."""
    scope = {**vars(workloads), **names}
    for name, value in vars(workloads).items():
        if isinstance(value, types.FunctionType) and value.__module__ == "workloads":
            scope[name] = types.FunctionType(value.__code__, scope)
    return scope


def next_interior(before, now, speed):
    """One step of the wave equation, away from the rim."""
    inner = now[1:-1, 1:-1]
    laplacian = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * inner
    return 2 * inner - before[1:-1, 1:-1] + speed * laplacian


def eager_soft_dtw(xp, scalar):
    """Lists of scalars in place of the matrix, which an eager peer would copy on each write."""

    def soft_dtw(a, b):
        above = [scalar(0.0)] + [scalar(50.0)] * len(b)
        for x in a:
            row = [scalar(50.0)]
            for j, y in enumerate(b):
                paths = xp.exp(-above[j + 1]) + xp.exp(-row[j]) + xp.exp(-above[j])
                row.append((x - y) ** 2 - xp.log(paths))
            above = row
        return above[-1]

    return soft_dtw
