import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.array", lambda x: np.array(x), real(2, 3)),
    sample("numpy.array", lambda s, t: np.array([[s, 1.0], [t * s, s]]), real(), cplx()),
    sample("numpy.array", lambda x, y: np.array([x, y, x], complex), real(3), real(3)),
    sample("numpy.array", lambda x: np.array(x, copy=None, ndmin=3), cplx(2, 3)),
    sample("numpy.asarray", lambda x: np.asarray(x), real(3), standard=True),
    sample("numpy.asarray", lambda x: np.asarray(x, dtype=np.complex128), real(3), standard=True),
    sample("numpy.asarray", lambda s: np.asanyarray(s), real()),
    sample("numpy.ascontiguousarray", lambda x: np.ascontiguousarray(x.T), cplx(2, 3)),
    sample("numpy.asfortranarray", lambda s: np.asfortranarray(s), real()),
    sample("numpy.require", lambda x: np.require(x, float, "F"), real(2, 3)),
    sample("numpy.copy", lambda x: np.copy(x), cplx(2, 3)),
    sample("ndarray.copy", lambda x: x.copy(order="F"), real(2, 3)),
    sample("ndarray.astype", lambda x: x.astype(complex), real(3)),
    sample("ndarray.astype", lambda x: x.astype(np.float32), real(3), expect=(np.ones(3),)),
    sample("ndarray.astype", lambda x: x * x.astype(int), np.array([1.5, -2.5])),
    sample("numpy.astype", lambda x: np.astype(x, x.dtype, copy=False), real(3), standard=True),
    sample("numpy.float64", lambda s: np.float64(s), real()),
    sample("numpy.float64", lambda x: np.float64(x), real(3), device=False),
    sample("numpy.complex128", lambda s: np.complex128(s), real()),
    sample("numpy.float32", lambda s: np.float32(s), real(), expect=(1.0,)),
    sample("ndarray.tolist", lambda x: x.tolist(), cplx(2, 3), device=False),
    sample("ndarray.tolist", lambda x: x.sum().tolist(), real(3), device=False),
]
