import cmath
import math

from s2sad_rules.table.registry import rules_named
from tests.rules.harness import cplx, real, sample

# Where Python is too old to have these, their composites are tested in their place.
FMA = getattr(math, "fma", rules_named("math.fma")[0].function)
SUMPROD = getattr(math, "sumprod", rules_named("math.sumprod")[0].function)

SAMPLES = [
    sample("builtins.float", lambda x: float(x) * x, real()),
    sample("builtins.float", lambda x: float(x[1]) * x, real(3), device=False),
    sample("builtins.complex", lambda x, z: complex(x) * complex(z), real(), cplx()),
    sample("builtins.complex", lambda x, y: complex(x, y), real(), real()),
    sample("builtins.complex", lambda z, w: complex(z, w), cplx(), cplx()),
    sample("ndarray.item", lambda x: x.item(), real(1, 1), device=False),
    sample("ndarray.item", lambda x: x.sum().item(), cplx(3), device=False),
    sample("ndarray.item", lambda x: x.item(-2) * x.item(0, 1), cplx(2, 3), device=False),
    sample("ndarray.item", lambda x: x.item((1, -1)), real(2, 3), device=False),
    sample("math.fsum", lambda x, y: math.fsum([x, 2, x * y]), real(), real()),
    sample("math.fma", lambda x, y: FMA(x, y, x), real(), real(), device=False),
    sample("math.sumprod", lambda x, y: SUMPROD(x, y), real(3), real(3), device=False),
    sample("math.fsum", lambda x: math.fsum(x), real(4), device=False),
    sample("math.hypot", lambda x, y: math.hypot(x, y, 2.0, x), real(), real()),
    sample("math.hypot", lambda x: math.hypot(x, x, x), 0.0, expect=(0,)),
    sample("math.dist", lambda x, y: math.dist((x, 1.0), [y, x]), real(), real()),
    sample("math.dist", lambda p, q: math.dist(p, q), real(3), real(3), device=False),
    sample("math.erf", lambda x: math.erf(x), 0.6),
    sample("math.erfc", lambda x: math.erfc(x), -0.6),
    sample("math.gamma", lambda x: math.gamma(x), 2.3),
    sample("math.gamma", lambda x: math.gamma(x), -1.4),
    sample("math.lgamma", lambda x: math.lgamma(x), -2.7),
    sample("math.lgamma", lambda x: math.lgamma(x), 31.5),
    sample("cmath.asin", lambda x, z: cmath.asin(x) + cmath.asin(z), 2.0, cplx()),
    sample("cmath.acos", lambda x, z: cmath.acos(x) + cmath.acos(z), -2.0, cplx()),
    sample("cmath.log", lambda z, base: cmath.log(z, base), cplx(), -2.0),
    sample("cmath.polar", lambda z: cmath.polar(z), cplx()),
    sample("cmath.rect", lambda radius, angle: cmath.rect(radius, angle), real(), real()),
]
