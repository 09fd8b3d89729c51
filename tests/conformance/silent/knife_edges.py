"""The branch that ran hides a slope. A warning that names the line will do."""

import numpy as np

from tests.conformance.cases import case


class Spring:
    """Stores a setting only if it differs from the one in force."""

    def __init__(self, **settings):
        self.settings = {"stiffness": 1.0, "length": 1.0}
        for name, value in settings.items():
            if not np.array_equal(value, self.settings[name]):
                self.settings[name] = value

    def energy(self, stretch):
        return 0.5 * self.settings["stiffness"] * (stretch - self.settings["length"]) ** 2


@case(1.0, 0.9, refusal="allowed")
def setting_that_equals_its_default(stiffness, length):
    """The energy is smooth in the stiffness, but at 1.0 the branch taken never reads it."""
    return Spring(stiffness=stiffness, length=length).energy(1.6)


@case(2.0, rtol=1e-4, refusal="allowed")
def root_by_a_bisection_loop(a):
    low, high = 0.0, 2.0
    for _ in range(60):
        middle = (low + high) / 2
        if np.exp(middle) > a:
            high = middle
        else:
            low = middle
    return middle


@case(np.array([0.0, 0.7]), refusal="allowed")
def terms_with_a_zero_weight_are_skipped(weights):
    total = 0.0
    for order, weight in enumerate(weights):
        if weight != 0:
            total += weight * np.cos(order + 0.3)
    return total**2
