import numpy as np
from scipy import special

from tests.rules.harness import positive, sample
from tests.rules.samples.scipy_special import of

THROUGH_ZERO = np.array([-2.3, 0.0, 0.4, 3.1])
OFF_AXIS = np.array([1.3 + 0.6j, -1.7 + 0.9j, 0.8 - 1.6j])
WHOLE = np.array([[0], [2]])
REFLECTS = np.isfinite(special.spherical_jn(2, -1.0))  # older releases give NaN
FRACTIONAL = np.array([[0.0], [1.5]])


def of_order(name, order, x, device=False):
    function = getattr(special, name)
    return sample(f"scipy.special.{name}", lambda x: function(order, x), x, device=device)


def slope_of(name):
    function = getattr(special, name)
    return sample(
        f"scipy.special.{name}",
        lambda x: function(WHOLE, x, derivative=True),
        positive(3),
        device=False,
    )


SAMPLES = [
    *[of(name, THROUGH_ZERO) for name in ["j0", "j1", "i0", "i1"]],
    *[of(name, THROUGH_ZERO + 0.1) for name in ["i0e", "i1e"]],
    *[of(name, positive(3)) for name in ["y0", "y1", "k0", "k1", "k0e", "k1e"]],
    *[
        of_order(name, FRACTIONAL, x)
        for name in ["jv", "yv", "iv", "kv", "ive", "kve", "hankel1", "hankel2"]
        for x in (positive(3), OFF_AXIS)
    ],
    of_order("jv", 1, THROUGH_ZERO),
    of_order("yn", WHOLE, 1 + positive(3), device=True),
    of_order("kn", WHOLE, 1 + positive(3)),
    of_order("spherical_jn", WHOLE, THROUGH_ZERO if REFLECTS else np.abs(THROUGH_ZERO) + 0.1),
    of_order("spherical_yn", WHOLE, OFF_AXIS),
    *[of_order(name, WHOLE, positive(3)) for name in ("spherical_in", "spherical_kn")],
    *[
        of(name, positive(2, 1), positive(3), device=False)
        for name in ("jv", "iv", "ive", "kv", "kve")
    ],
    *[slope_of(name) for name in ("spherical_jn", "spherical_yn")],
]
