"""Expressions that real CuPy answers before it needs a driver, and a runner for either library.

As a script, it prints real CuPy's outcomes on "ghosts": real arrays that sit on host memory.
"""

import json

import numpy as np
import scipy.linalg
import scipy.special

LAUNCHES = "launches"  # a valid call, which without a driver stops at its first launch

CASES = {
    "AttributeError": """
        a.__array_namespace__; a.to_device; a.__index__; a.__array_interface__; a.flags.writeable
        cp.__array_namespace_info__; cp.vecdot; cp.unstack; cp.block; cp.insert; cp.errstate
        cp.linalg.vector_norm; cp.linalg.multi_dot; special.jv; special.erfi; special.softplus
    """,
    "TypeError": """
        np.asarray(a); h[index]; [1, 2][index]; memoryview(a); hash(a); len(zero_d); iter(zero_d)
        scipy.special.logsumexp(a); scipy.linalg.solve_triangular(a, a)
        a @ h; h @ a; np.linalg.vector_norm(a)
        cp.zeros(2, device=a.device); cp.linalg.cholesky(a, upper=True)
        np.sum(a, where=True); a.max(initial=0); cp.clip(a, min=0, max=1); cp.reshape(a, shape=(4,))
        cp.take(a, index, mode="clip"); cp.argsort(a, stable=True); cp.var(a, correction=1)
        cp.count_nonzero(a, keepdims=True); cp.fft.fft(a, out=z); cp.linalg.pinv(a, rtol=0.1)
        cp.add.at(z, index, z); cp.subtract.at(a, index, a); cp.maximum.at(z, index, z)
        cp.ElementwiseKernel("T x", "T y", "y = x")()
    """,
    "ValueError": """
        cp.ElementwiseKernel("T i", "T y", "y = i"); cp.ElementwiseKernel("T x", "T y", "", "a b")
        a.reshape(3); cp.broadcast_to(a, (3,)); cp.take_along_axis(a, index, 0)
    """,
    "NotImplementedError": """
        cp.multiply.at(a, index, a); np.divide.at(a, index, a); cp.fmax.at(a, index, a)
        cp.maximum.reduce(a); cp.maximum.accumulate(a); cp.multiply.reduceat(a, index)
    """,
    "IndexError": "a[2]; a[0, 0, 0]; a[a]; cp.take_along_axis(a, a, 0)",
    # CuPy fails on these by accident, with an AttributeError or a TypeError.
    "refused": """
        cp.sum(2.0); cp.broadcast_to(2.0, (2,)); cp.reshape(2.0, (1,)); cp.zeros_like(2.0)
        cp.clip(2.0, a, a); cp.where(True, a, a); cp.transpose([1.0]); cp.expand_dims(2.0, 0)
    """,
    "view": """
        a[0]; a[0][1]; a[::-1, None]; a.T; z.real; z.imag; a.reshape(4); a.diagonal()
        np.swapaxes(a, 0, 1); cp.broadcast_to(a, (3, 2, 2)); cp.flip(a, 1)[0]; a.view("i8")
    """,
    "itself": "a.real; a.conj(); a.astype(float, copy=False)",
    LAUNCHES: """
        a + 1; np.float64(2) * a; np.float64(2) < a; a < np.array(2.0); np.sin(a); np.sum(a)
        scipy.special.erf(a); np.zeros_like(a); np.zeros(2, like=a); cp.atleast_1d(2.0)
        cp.add(1, 2)
    """,
}


def cases():
    return [
        (expression.strip(), outcome)
        for outcome, text in CASES.items()
        for line in text.strip().splitlines()
        for expression in line.split(";")
    ]


def outcome(expression, cp, special, place):
    """The kind of result and, for a view, its layout. `place` puts a host array on the device."""
    host = np.eye(2)
    arrays = {"a": host, "z": host * 1j, "index": np.array([0, 1]), "zero_d": np.array(1.0)}
    arrays = {name: place(values) for name, values in arrays.items()}
    scope = {"np": np, "scipy": scipy, "cp": cp, "special": special, "h": host, **arrays}
    try:
        result = eval(expression, scope)
    except Exception as error:
        return [LAUNCHES if "InsufficientDriver" in str(error) else type(error).__name__]
    for array in arrays.values():
        if result is array:
            return ["itself"]
        if result.base is array:
            offset = result.data.ptr - array.data.ptr
            steps = [step for step, n in zip(result.strides, result.shape, strict=True) if n > 1]
            return ["view", offset, list(result.shape), steps]
    return [LAUNCHES]


def real_outcomes():
    import cupy
    import cupyx.scipy.special

    def ghost(host):
        memory = cupy.cuda.UnownedMemory(host.ctypes.data, host.nbytes, host, device_id=0)
        return cupy.ndarray(host.shape, host.dtype, cupy.cuda.MemoryPointer(memory, 0))

    place = cupy.asarray if cupy.cuda.is_available() else ghost
    return {text: outcome(text, cupy, cupyx.scipy.special, place) for text, _ in cases()}


if __name__ == "__main__":
    print(json.dumps(real_outcomes()))
