"""Every other ufunc of `scipy.special`, and every operand that the other modules leave out.

A slope that has a short closed form is stated here, from the DLMF. All others are differenced.
"""

from __future__ import annotations

import importlib
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.differencing import cotangent_by_differences
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy import bessel, gamma, incomplete, physics  # noqa: F401
from s2sad_rules.families.scipy import special as _elementary  # noqa: F401 - their rules come first
from s2sad_rules.families.scipy.incomplete import _beta_density, _gamma_density
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import F, Function, Primitive, declared, pullback, stepwise

_SLOPES: dict[tuple[str, int], Function] = {}

stepwise("scipy.special.round")


def slope(name: str, position: int = 0) -> Callable[[F], F]:
    """Declare `def f(out, *operands)`, the derivative of each result in one operand."""

    def declare(function: F) -> F:
        _SLOPES[name, position] = function
        return function

    return declare


@slope("cotdg")
def cotdg(out: Array, x: Array) -> Array:
    return -math.pi / 180 * (1 + out**2)


@slope("ndtri_exp")
def ndtri_exp(out: Array, y: Array) -> Array:
    return math.sqrt(math.pi / 2) * special.erfcx(-out / math.sqrt(2))


@slope("inv_boxcox")
def inv_boxcox(out: Array, y: Array, power: Array) -> Array:
    return out / (1 + power * y)


@slope("inv_boxcox1p")
def inv_boxcox1p(out: Array, y: Array, power: Array) -> Array:
    return special.inv_boxcox(y, power) / (1 + power * y)


@slope("powm1")
def powm1(out: Array, x: Array, y: Array) -> Array:
    return y * np.power(x, np.where(y == 0, 1.0, y) - 1)


@slope("powm1", 1)
def powm1_in_power(out: Array, x: Array, y: Array) -> Array:
    return special.xlogy(np.power(x, 1.0 * y), x)


@slope("shichi")
def shichi(out: Any, x: Array) -> Any:
    return np.sinc(1j * x / math.pi), np.cosh(x) / x


@slope("ellipkm1")
def ellipkm1(out: Array, p: Array) -> Array:
    return -special.elliprd(0.0, 1.0, p) / 6


@slope("elliprf")
def elliprf(out: Array, x: Array, y: Array, z: Array) -> Array:
    return -special.elliprd(y, z, x) / 6


@slope("elliprf", 1)
def elliprf_second(out: Array, x: Array, y: Array, z: Array) -> Array:
    return elliprf(out, y, x, z)


@slope("elliprf", 2)
def elliprf_third(out: Array, x: Array, y: Array, z: Array) -> Array:
    return elliprf(out, z, y, x)


@slope("ellipkinc", 1)
def ellipkinc_in_parameter(out: Array, phi: Array, m: Array) -> Array:
    """Each half turn adds twice the slope of the complete integral."""
    turns = np.round(phi / math.pi)
    sine, cosine = np.sin(phi - math.pi * turns), np.cos(phi)
    part = sine**3 * special.elliprd(cosine**2, 1.0, 1 - m * sine**2) / 6
    return part + turns * special.elliprd(0.0, 1.0, 1 - np.where(turns == 0, 0.0, m)) / 3


@slope("struve", 1)
def struve(out: Array, v: Array, x: Array) -> Array:
    return (special.struve(v - 1.0, x) - special.struve(v + 1.0, x) + _struve_source(v, x)) / 2


@slope("modstruve", 1)
def modstruve(out: Array, v: Array, x: Array) -> Array:
    neighbours = special.modstruve(v - 1.0, x) + special.modstruve(v + 1.0, x)
    return np.where((x == 0) & (v == 0), 2 / math.pi, (neighbours + _struve_source(v, x)) / 2)


def _struve_source(v: Array, x: Array) -> Array:
    return (x / 2) ** v * special.rgamma(v + 1.5) / math.sqrt(math.pi)


@slope("hankel1e", 1)
def hankel1e(out: Array, v: Array, z: Array) -> Array:
    return (special.hankel1e(v - 1.0, z) - special.hankel1e(v + 1.0, z)) / 2 - 1j * out


@slope("hankel2e", 1)
def hankel2e(out: Array, v: Array, z: Array) -> Array:
    return (special.hankel2e(v - 1.0, z) - special.hankel2e(v + 1.0, z)) / 2 + 1j * out


@slope("wright_bessel", 2)
def wright_bessel(out: Array, a: Array, b: Array, x: Array) -> Array:
    return special.wright_bessel(a, a + b, x)


@slope("ber")
def ber(out: Array, x: Array) -> Array:
    return special.berp(x)


@slope("bei")
def bei(out: Array, x: Array) -> Array:
    return special.beip(x)


@slope("ker")
def ker(out: Array, x: Array) -> Array:
    return special.kerp(x)


@slope("kei")
def kei(out: Array, x: Array) -> Array:
    return special.keip(x)


@slope("pbdv", 1)
def pbdv(out: Any, v: Array, x: Array) -> Any:
    return out[1], (x * x / 4 - v - 0.5) * out[0]


@slope("pbvv", 1)
def pbvv(out: Any, v: Array, x: Array) -> Any:
    return pbdv(out, v, x)


@slope("pbwa", 1)
def pbwa(out: Any, a: Array, x: Array) -> Any:
    return out[1], (a - x * x / 4) * out[0]


@slope("itj0y0")
def itj0y0(out: Any, x: Array) -> Any:
    return special.j0(x), special.y0(x)


@slope("iti0k0")
def iti0k0(out: Any, x: Array) -> Any:
    return special.i0(x), special.k0(x)


@slope("itstruve0")
def itstruve0(out: Array, x: Array) -> Array:
    return special.struve(0.0, x)


@slope("betainccinv", 2)
def betainccinv(out: Array, a: Array, b: Array, p: Array) -> Array:
    return -1 / _beta_density(a, b, out)


@slope("gdtr", 2)
def gdtr(out: Array, rate: Array, shape: Array, x: Array) -> Array:
    return rate * _gamma_density(shape, rate * x)


@slope("gdtrc", 2)
def gdtrc(out: Array, rate: Array, shape: Array, x: Array) -> Array:
    return -gdtr(out, rate, shape, x)


def _declare(name: str, ufunc: Any, position: int, parameters: list[inspect.Parameter]) -> None:
    closed_form, is_several = _SLOPES.get((ufunc.__name__, position)), ufunc.nout > 1
    parts = [_part_of(ufunc, i) for i in range(ufunc.nout)] if is_several else [ufunc]

    def by_closed_form(cotangent: Any, result: Any, /, *operands: Array) -> Array:
        slopes = closed_form(result, *[np.asarray(x) for x in operands])  # type: ignore[misc]
        pairs = zip(cotangent, slopes, strict=True) if is_several else [(cotangent, slopes)]
        total = sum([times(d_part, conj(its_slope)) for d_part, its_slope in pairs])
        return total if np.iscomplexobj(operands[position]) else np.real(total)

    def by_differences(cotangent: Any, result: Any, /, *operands: Array) -> Array:
        pairs = zip(cotangent if is_several else [cotangent], parts, strict=True)
        what = f"`{ufunc.__name__}`"
        return sum([cotangent_by_differences(*pair, operands, position, what) for pair in pairs])

    function: Any = by_closed_form if closed_form else by_differences
    leading = list(inspect.signature(function).parameters.values())[:2]
    function.__signature__ = inspect.Signature([*leading, *parameters])
    function.__name__ = f"{name.rpartition('.')[2]}_operand{position}_pullback"
    pullback(name, wrt=parameters[position].name, broadcasts=True, several=is_several)(function)


def _part_of(ufunc: Any, position: int) -> Function:
    def part(*operands: Array) -> Array:
        return ufunc(*operands)[position]

    return part


def _complete(name: str, ufunc: Any) -> None:
    """Give each operand that can be a float a pullback, beside those that the ufunc has."""
    rule = declared.get(name, [None])[-1]
    if rule is None:
        kind = inspect.Parameter.POSITIONAL_ONLY
        parameters, covered = [inspect.Parameter(f"x{i}", kind) for i in range(ufunc.nin)], set()
    elif isinstance(rule, Primitive):
        parameters = list(rule.pullbacks[0].signature.parameters.values())
        covered = {parameter for part in rule.pullbacks for parameter in part.wrt}
    else:
        return
    for position, parameter in enumerate(parameters):
        if parameter.name not in covered and any(loop[position] in "dD" for loop in ufunc.types):
            _declare(name, ufunc, position, parameters)


def _complete_all() -> None:
    """`scipy.stats` computes with the ufuncs that are not public."""
    public = {name: getattr(special, name) for name in special.__all__ if name in vars(special)}
    known = {id(public.get(name.removeprefix("scipy.special."))): name for name in declared}
    seen = set()
    homes = {"scipy.special": public, "scipy.special._ufuncs": vars(special._ufuncs)}
    if not hasattr(special._ufuncs, "_beta_ppf"):  # SciPy 1.13 keeps Boost's elsewhere
        homes["scipy.stats._boost"] = vars(importlib.import_module("scipy.stats._boost"))
    for home, members in homes.items():
        for name, ufunc in members.items():
            if isinstance(ufunc, np.ufunc) and id(ufunc) not in seen:
                seen.add(id(ufunc))
                _complete(known.get(id(ufunc), f"{home}.{name}"), ufunc)


_complete_all()


def _declare_legendre(name: str) -> None:
    """These stack their derivatives along a first axis, up to the order `diff_n`."""

    def next_derivatives(cotangent: Array, orders: Any, x: Array, options: Any) -> Array:
        count = options.get("diff_n", 0) + 1
        if count > 2:
            raise Refusal(f"SciPy has no third derivative of `{name}`", "Use `lpmv`.")
        slopes = getattr(special, name)(*orders, x, **{**options, "diff_n": count})[1:]
        return times(cotangent, conj(slopes))

    def of_degree(cotangent: Array, n: Any, z: Array, /, **options: Any) -> Array:
        return next_derivatives(cotangent, [n], z, options)

    def of_degree_and_order(cotangent: Array, n: Any, m: Any, z: Array, /, **options: Any) -> Array:
        return next_derivatives(cotangent, [n, m], z, options)

    function: Any = of_degree if name.startswith("legendre") else of_degree_and_order
    function.__name__ = f"{name}_pullback"
    pullback(f"scipy.special.{name}", wrt="z", broadcasts=True, varying=True)(function)


for _name in ("legendre_p", "assoc_legendre_p", "sph_legendre_p"):
    _declare_legendre(_name)
    _declare_legendre(f"{_name}_all")
