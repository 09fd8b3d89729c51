# ruff: noqa: B905
"""One simulation of eight damped pendulums, spelled in the ways that people write it.

Each should cost about what `plain` costs, in both modes, and read as well.
"""

import collections
import dataclasses
import functools
import logging
from types import SimpleNamespace

import numpy as np

from tests.conformance.cases import case

STEPS, DT = 300, 0.01
ARGS = np.array([2.0, 0.1]), np.linspace(0.1, 1, 8)
log = logging.getLogger(__name__)


def acceleration(q, v, p):
    return -p[0] * np.sin(q) - p[1] * v


@case(*ARGS, wrt=(0,))
def plain(p, start):
    q, v, loss = start.copy(), np.zeros_like(start), 0.0
    for _ in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        loss += np.sum(q**2)
    return loss


@case(*ARGS, wrt=(0,))
def parameters_through_map(p, start):
    gravity, drag = map(float, p)
    q, v, loss = start.copy(), np.zeros_like(start), 0.0
    for _ in range(STEPS):
        v = v - DT * (gravity * np.sin(q) + drag * v)
        q = q + DT * v
        loss += np.sum(q**2)
    return loss


@case(*ARGS, wrt=(0,))
def parameters_in_a_namespace(p, start):
    config = SimpleNamespace(**dict(zip(["gravity", "drag"], p)))
    q, v, loss = start.copy(), np.zeros_like(start), 0.0
    for _ in range(STEPS):
        v = v - DT * (config.gravity * np.sin(q) + config.drag * v)
        q = q + DT * v
        loss += np.sum(q**2)
    return loss


State = collections.namedtuple("State", "q v")


@case(*ARGS, wrt=(0,))
def state_in_a_named_tuple(p, start):
    state, loss = State(start.copy(), np.zeros_like(start)), 0.0
    for _ in range(STEPS):
        v = state.v + DT * acceleration(state.q, state.v, p)
        state = State(state.q + DT * v, v)
        loss += np.sum(state.q**2)
    return loss


@case(*ARGS, wrt=(0,))
def state_in_a_dict(p, start):
    state, loss = {"q": start.copy(), "v": np.zeros_like(start)}, 0.0
    for _ in range(STEPS):
        state["v"] = state["v"] + DT * acceleration(state["q"], state["v"], p)
        state["q"] = state["q"] + DT * state["v"]
        loss += np.sum(state["q"] ** 2)
    return loss


@dataclasses.dataclass(frozen=True)
class Snapshot:
    q: np.ndarray
    v: np.ndarray

    @property
    def spread(self):
        return np.sum(self.q**2)


@case(*ARGS, wrt=(0,))
def state_in_a_frozen_dataclass(p, start):
    now, loss = Snapshot(start.copy(), np.zeros_like(start)), 0.0
    for _ in range(STEPS):
        v = now.v + DT * acceleration(now.q, now.v, p)
        now = dataclasses.replace(now, q=now.q + DT * v, v=v)
        loss += now.spread
    return loss


class Simulation:
    def __init__(self, start):
        self.q, self.v = start.copy(), np.zeros_like(start)

    def step(self):
        self.v += DT * self.force()
        self.q += DT * self.v


class Pendulums(Simulation):
    def __init__(self, p, start):
        super().__init__(start)
        self.p = p

    def force(self):
        return acceleration(self.q, self.v, self.p)


@case(*ARGS, wrt=(0,))
def a_subclass_that_steps_itself(p, start):
    model, loss = Pendulums(p, start), 0.0
    for _ in range(STEPS):
        model.step()
        loss += np.sum(model.q**2)
    return loss


MODEL = Pendulums(*ARGS)


@case(*ARGS, wrt=(0,))
def an_object_made_before_the_call(p, start):
    MODEL.p, MODEL.q, MODEL.v = p, start.copy(), np.zeros_like(start)
    loss = 0.0
    for _ in range(STEPS):
        MODEL.step()
        loss += np.sum(MODEL.q**2)
    return loss


def integrate(force, start):
    q, v, loss = start.copy(), np.zeros_like(start), 0.0
    for _ in range(STEPS):
        v = v + DT * force(q, v)
        q = q + DT * v
        loss += np.sum(q**2)
    return loss


@case(*ARGS, wrt=(0,))
def a_lambda_handed_to_the_integrator(p, start):
    return integrate(lambda q, v: acceleration(q, v, p), start)


@case(*ARGS, wrt=(0,))
def a_partial_handed_to_the_integrator(p, start):
    return integrate(functools.partial(acceleration, p=p), start)


def checked(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        result = function(*args, **kwargs)
        if not np.all(np.isfinite(result)):
            raise FloatingPointError(f"{function.__name__} overflowed")
        return result

    return wrapper


checked_acceleration = checked(acceleration)


@case(*ARGS, wrt=(0,))
def a_decorated_helper(p, start):
    q, v, loss = start.copy(), np.zeros_like(start), 0.0
    for _ in range(STEPS):
        v = v + DT * checked_acceleration(q, v, p=p)
        q = q + DT * v
        loss += np.sum(q**2)
    return loss


@case(*ARGS, wrt=(0,))
def inside_a_try(p, start):
    q, v, loss = start.copy(), np.zeros_like(start), 0.0
    try:
        for _ in range(STEPS):
            v = v + DT * acceleration(q, v, p)
            q = q + DT * v
            loss += np.sum(q**2)
    except FloatingPointError:
        log.warning("the simulation diverged")
        return 1e9
    return loss


def trajectory(p, start):
    q, v = start.copy(), np.zeros_like(start)
    for _ in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        yield q


@case(*ARGS, wrt=(0,))
def a_generator(p, start):
    return sum(np.sum(q**2) for q in trajectory(p, start))


@case(*ARGS, wrt=(0,))
def a_history_of_records(p, start):
    q, v, history = start.copy(), np.zeros_like(start), []
    for step in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        history.append({"time": step * DT, "q": q})
        if step % 100 == 0:
            log.debug("step %d: largest angle %.3f", step, q.max())
    return np.sum(np.array([record["q"] for record in history]) ** 2)


@case(*ARGS, wrt=(0,))
def composite_functions_in_the_loop(p, start):
    q, v, loss = start.copy(), np.zeros_like(start), 0.0
    for _ in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        loss += np.trapezoid(np.polyval([1.0, 0.0, 0.0], q))
    return loss


@case(*ARGS, wrt=(0,))
def a_fourier_transform_in_the_loop(p, start):
    q, v, loss = start.copy(), np.zeros_like(start), 0.0
    for _ in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        loss += np.sum(np.abs(np.fft.fft(q)) ** 2) / len(q)
    return loss
