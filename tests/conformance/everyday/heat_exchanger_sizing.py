"""Net benefit of a double-pipe heat exchanger, computed in pint quantities."""

import numpy as np
import pint

from tests.conformance.cases import case

ureg = pint.UnitRegistry()
Q_ = ureg.Quantity

WATER = {
    "rho": 998 * ureg("kg/m^3"),
    "mu": Q_(1.0, "mPa*s"),
    "cp": Q_(4.18, "kJ/(kg*K)"),
    "k": Q_(0.6, "W/(m*K)"),
}


def film_coefficient(velocity, diameter, fluid):
    Re = (fluid["rho"] * velocity * diameter / fluid["mu"]).to("dimensionless")
    Pr = (fluid["cp"] * fluid["mu"] / fluid["k"]).to("dimensionless")
    return 0.023 * Re**0.8 * Pr**0.4 * fluid["k"] / diameter, Re


@case(25.0, 12.0, 0.6)
def net_benefit(diameter_mm, length_m, flow_kg_s):
    D, L, flow = diameter_mm * ureg.mm, length_m * ureg.m, Q_(flow_kg_s, "kg/s")
    velocity = flow / (WATER["rho"] * np.pi * D**2 / 4)
    h, Re = film_coefficient(velocity, D, WATER)
    U = 1 / (1 / h + Q_(4e-4, "m^2*K/W"))
    ntu = (U * np.pi * D * L / (flow * WATER["cp"])).to_base_units()
    duty = (1 - np.exp(-ntu)) * flow * WATER["cp"] * Q_(60, "K")
    pumping = 0.316 * Re**-0.25 * L / D * velocity**2 / 2 * flow
    return (duty - 300 * pumping).to("kW").magnitude
