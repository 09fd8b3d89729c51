# ruff: noqa: B905
"""Values that leave the visible program and come back. Dropping their gradient is the error."""

import ctypes
import json
import struct
import zlib

import numpy as np

from tests.conformance.cases import case, positive, real

W = np.array([0.7, -1.3, 2.1, 0.4, -0.9, 1.6])
stashed = None


def stashed_energy():
    return np.sum(W * stashed**2)


@case(real(6), refusal="allowed")
def through_a_global_variable(x):
    global stashed
    stashed = np.sin(x)
    return stashed_energy() + x[0]


@case(real(6))
def through_tolist(x):
    values = np.sin(x).tolist()
    return sum(w * v**2 for w, v in zip(W, values)) + x[0]


@case(real(6), refusal="allowed")
def through_bytes(x):
    y = np.frombuffer(np.sin(x).tobytes())
    (t,) = struct.unpack("d", struct.pack("d", x[1]))
    return np.sum(W * y**2) * t + x[0]


@case(real(6), refusal="allowed")
def through_json(x):
    y = json.loads(json.dumps({"value": x[1] * x[2]}))["value"]
    return np.sin(y) + x[0]


@case(0.7, refusal="allowed")
def through_formatted_text(x):
    return float(f"{x:.17g}") ** 3 + x


@case(real(6), refusal="allowed")
def through_a_raw_memory_copy(x):
    source, target = np.sin(x), np.zeros(6)
    ctypes.memmove(target.ctypes.data, source.ctypes.data, source.nbytes)
    return np.sum(W * target**2) + x[0]


@case(positive(6), refusal="allowed")
def through_an_integer_view_of_the_bits(x):
    halved = (x.view(np.int64) - (1 << 52)).view(np.float64)
    return np.sum(W * halved**2) + x[0]


@case(real(6), 0.7, refusal="allowed")
def through_a_closure_given_to_vectorize(x, t):
    ramp = np.vectorize(lambda w: np.sin(w * t) if w > 0 else w * t**2)
    return np.sum(ramp(W) * x**2) + t


@case(real(2, 3), refusal="allowed")
def through_apply_along_axis(x):
    columns = np.apply_along_axis(lambda c: np.sin(c[0]) * c[1], 0, x)
    return np.sum(W[:3] * columns) + x[0, 0]


@case(real(6), refusal="required")
def checksum_of_the_bits_has_no_derivative(x):
    return np.sum(W * x) * zlib.crc32(x.tobytes()) / 2**32
