# ruff: noqa: B905
"""Kling-Gupta score of a bucket rainfall-runoff model built from stateful classes, with logging."""

import logging
from abc import ABC, abstractmethod

import numpy as np

from tests.conformance.cases import case

log = logging.getLogger(__name__)
weather = np.random.RandomState(3)
RAIN = weather.gamma(0.5, 8.0, 90)
TEMP = 4 + 7 * np.sin(np.arange(90) / 14) + weather.randn(90)
GAUGE = np.convolve(RAIN, 0.1 * 0.8 ** np.arange(15))[:90] + 0.3


class Store(ABC):
    def __init__(self, level=0.0):
        self._level = level
        self.history = []

    @property
    def level(self):
        return self._level

    @level.setter
    def level(self, value):
        self._level = max(value, 0.0)
        self.history.append(self._level)

    @abstractmethod
    def step(self, inflow, temp): ...


class Snow(Store):
    def __init__(self, ddf):
        super().__init__()
        self.ddf = ddf

    def step(self, inflow, temp):
        if temp < 0:
            self.level += inflow
            return 0.0
        melt = min(self.level, self.ddf * temp)
        self.level -= melt
        return inflow + melt


class Reservoir(Store):
    def __init__(self, k, power=1.0):
        super().__init__(level=10.0)
        self.k, self.power = k, power

    def step(self, inflow, temp):
        out = self.k * self.level**self.power
        self.level += inflow - out
        return out


@case({"ddf": 2.5, "fast": {"k": 0.12, "power": 1.2}, "slow": {"k": 0.3}})
def kling_gupta(config):
    chain = [Snow(config["ddf"])] + [Reservoir(**config[name]) for name in ("fast", "slow")]
    flow = []
    for day, (water, temp) in enumerate(zip(RAIN, TEMP)):
        for store in chain:
            water = store.step(water, temp)
        flow.append(water)
        log.debug("day %d: flow %.3f", day, water)
    sim, obs = np.asarray(flow)[10:], GAUGE[10:]
    terms = np.corrcoef(sim, obs)[0, 1], sim.std() / obs.std(), sim.mean() / obs.mean()
    return 1 - np.sqrt(sum((v - 1) ** 2 for v in terms)) - 1e-3 * max(chain[0].history)
