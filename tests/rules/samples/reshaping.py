import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.reshape", lambda x: np.reshape(x, (3, -1)), cplx(2, 3), standard=True),
    sample("numpy.reshape", lambda x: np.reshape(x, (4, -1), order="F"), real(2, 3, 2)),
    sample("numpy.reshape", lambda x: np.reshape(x.T, (2, 3), order="A"), real(2, 3)),
    sample("numpy.reshape", lambda x: np.reshape(x, ()), real(1, 1), standard=True),
    sample("numpy.reshape", lambda s: np.reshape(s, (1, 1)), real()),
    sample("ndarray.reshape", lambda x: x.reshape(3, 2), real(2, 3)),
    sample("ndarray.reshape", lambda x: x.reshape((3, 2), order="F"), cplx(2, 3)),
    sample("numpy.ravel", lambda x: np.ravel(x), cplx(2, 3)),
    sample("numpy.ravel", lambda x: np.ravel(x, "F"), real(2, 3, 2)),
    sample(
        "ndarray.ravel",
        lambda x: x.transpose(1, 2, 0)[::-1].ravel("K"),
        real(2, 3, 4),
        device=False,
    ),
    sample("ndarray.ravel", lambda x: x.T.ravel("A"), real(2, 3), device=False),
    sample("ndarray.flatten", lambda x: x.flatten(), real(2, 3)),
    sample("ndarray.flatten", lambda x: x.T.flatten(order="K"), cplx(2, 3), device=False),
    sample("numpy.squeeze", lambda x: np.squeeze(x, axis=1), real(1, 1, 3), standard=True),
    sample("ndarray.squeeze", lambda x: x.squeeze(), cplx(1, 1)),
    sample("numpy.expand_dims", lambda x: np.expand_dims(x, axis=1), real(2, 3), standard=True),
    sample("numpy.expand_dims", lambda s: np.expand_dims(s, (0, 1)), real()),
    sample("numpy.atleast_1d", lambda s: np.atleast_1d(s), real()),
    sample("numpy.atleast_3d", lambda x: np.atleast_3d(x), cplx(2, 3)),
    sample("numpy.atleast_2d", lambda x, y: np.atleast_2d(x, y), real(3), real(2, 2)),
    sample("ndarray.view", lambda x: x.view(), real(3)),
    sample("numpy.transpose", lambda x: np.transpose(x), cplx(2, 3, 2)),
    sample("numpy.transpose", lambda x: np.transpose(x, (-1, 0, 1)), real(2, 3, 4)),
    sample(
        "numpy.permute_dims", lambda x: np.permute_dims(x, (1, 2, 0)), real(2, 3, 4), standard=True
    ),
    sample("ndarray.transpose", lambda x: x.transpose(2, 0, 1), real(2, 3, 4)),
    sample("ndarray.transpose", lambda x: x.transpose((2, 0, 1)), real(2, 3, 4)),
    sample("ndarray.T", lambda x: x.T, cplx(2, 3), standard=True),
    sample("ndarray.mT", lambda x: x.mT, real(2, 3, 4), standard=True),
    sample("numpy.swapaxes", lambda x: np.swapaxes(x, 0, -1), real(2, 3, 4)),
    sample(
        "numpy.moveaxis", lambda x: np.moveaxis(x, (0, 1), (-1, 0)), real(2, 3, 4), standard=True
    ),
    sample("numpy.rollaxis", lambda x: np.rollaxis(x, 2), real(2, 3, 4)),
    sample("numpy.rollaxis", lambda x: np.rollaxis(x, 0, -1), real(2, 3, 4)),
    sample(
        "numpy.broadcast_to", lambda x: np.broadcast_to(x, (2, 3, 4)), cplx(3, 1), standard=True
    ),
    sample(
        "numpy.broadcast_arrays",
        lambda x, y: np.broadcast_arrays(x, y),
        real(3, 1),
        cplx(2),
        standard=True,
    ),
    sample("numpy.flip", lambda x: np.flip(x), real(2, 3), standard=True),
    sample("numpy.flip", lambda x: np.flip(x, -1), cplx(2, 3)),
    sample("numpy.flipud", lambda x: np.flipud(x), real(3, 2)),
    sample("numpy.fliplr", lambda x: np.fliplr(x), real(2, 3)),
    sample("numpy.rot90", lambda x: np.rot90(x, 3, (2, 0)), real(2, 3, 4)),
]
