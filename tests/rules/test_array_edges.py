"""The array rules where differences say nothing: refusals, errors and transfers."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from scipy import signal
from scipy.spatial.distance import cdist

import s2sad
from s2sad.testing import allow_host, fake_device

MATRIX = np.arange(1.0, 7.0).reshape(2, 3)

REFUSED = {
    "raw bytes": lambda x: x.byteswap(),
    "bytes carry": lambda x: np.frombuffer(x.tobytes()),
    "another type": lambda x: x.view(np.int64) * 1.0,
    "ambiguous": lambda x: np.broadcast_to(x, (2, 2, 3)).ravel("K"),
    "C-contiguous": lambda x: as_strided(x[0], (6,), (8,)),
    "twice over one": lambda x: np.fft.fftn(x, axes=(0, 0)),
    "argument 'end_values'": lambda x: np.pad(x, 1, "linear_ramp", end_values=x[0, 0]),
    "argument 'period'": lambda x: np.unwrap(x, period=x[0, 0]),
    "wrong operand": lambda x: signal.correlate2d(x[:1, :2] * 1j, x, "valid"),
    "'canberra'": lambda x: cdist(x, x, "canberra"),
    "axis=None": lambda x: (np.put_along_axis(x, np.array([1]), 0.0, None), x)[1],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_has_no_rule_is_refused(cause):
    function = REFUSED[cause]
    with pytest.raises(s2sad.UnsupportedError, match=cause):
        s2sad.grad(lambda x: np.sum(np.abs(function(x))))(MATRIX.copy())


MISTAKES = [
    lambda x: np.copyto(x, x * 1j),
    lambda x: x.fill(x[0]),
    lambda x: np.put(x, [6], 1.0),
    lambda x: np.put(x, [-7], 1.0),
    lambda x: np.put(x, [0], 1.0, mode="bounce"),
    lambda x: np.putmask(x, [True], 1.0),
    lambda x: np.place(x, x > 0, []),
    lambda x: np.put_along_axis(x, np.array([0]), 1.0, 0),
    lambda x: np.fill_diagonal(x[0], 1.0),
    lambda x: np.block([[x], x]),
    lambda x: np.block((x, x)),
    lambda x: np.select([x > 0], [x, x]),
    lambda x: np.gradient(x, edge_order=2),
    lambda x: np.gradient(x, 1.0, 1.0, 1.0),
    lambda x: np.gradient(x[0], [0.0, 1.0]),
    lambda x: np.geomspace(x[0, 0], 0.0),
    lambda x: np.interp(x, x[0], x[1], period=0),
    lambda x: np.vander(x),
    lambda x: np.cov(x[None]),
    lambda x: cdist(x, x[:, :1]),
    lambda x: signal.lfilter([1.0], [1.0, 0.5], x, zi=x),
]


@pytest.mark.parametrize("function", MISTAKES)
def test_a_composite_rejects_what_the_plain_call_does(function):
    with pytest.raises((ValueError, TypeError, IndexError)) as plain:
        function(MATRIX.copy())
    with pytest.raises(plain.type):
        s2sad.vjp(function, MATRIX.copy())


def test_outer_stops_a_nan_that_is_not_selected():
    def loss(x):
        return np.outer(x, np.array([2.0, np.nan]))[:, 0].sum()

    np.testing.assert_array_equal(s2sad.grad(loss)(np.ones(3)), [2.0, 2.0, 2.0])


@pytest.mark.parametrize("download", ["function", "method"])
def test_a_gradient_follows_data_to_the_device_and_back(download):
    with fake_device() as cupy, allow_host():

        def loss(x):
            squares = cupy.asarray(x) ** 2
            return np.sum(
                MATRIX * (squares.get() if download == "method" else cupy.asnumpy(squares))
            )

        gradient = s2sad.grad(loss)(MATRIX)
    assert type(gradient) is np.ndarray
    np.testing.assert_allclose(gradient, 2 * MATRIX**2)
