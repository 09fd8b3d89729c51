"""Sorting, heaps and shuffles only move references, so the code around them stays explicit."""

import bisect
import heapq
import math
import random

import numpy as np
import pytest

import s2sad
from tests.language.checks import differentiates, explicit


class Agent:
    def __init__(self, place, group=0):
        self.place, self.group, self.near = place, group, []

    def distance(self, other):
        return abs(other.place - self.place)


class Rank:
    def __init__(self, level):
        self.level = level

    def __lt__(self, other):
        return self.level < other.level


class Common:
    pass


COMMON = Common()
EDGES = [-1.0, 0.5, 1.0]


def weighted(agents):
    return sum(math.sin(agent.place) * (1 + i) for i, agent in enumerate(agents))


@explicit
def test_nearest_neighbours(x):
    agents = [Agent(place) for place in x]
    for agent in agents:
        agent.near = sorted(agents, key=agent.distance)[1:3]
        agent.place += 0.1 * weighted(agent.near)
    return weighted(agents)


@explicit
def test_a_reversed_sort_is_stable(x):
    agents = [Agent(place, i % 2) for i, place in enumerate(x)]
    agents.sort(key=lambda agent: agent.group, reverse=True)
    return weighted(agents)


@differentiates
def test_keys_that_compare_themselves(x):
    agents = [Agent(place, i % 2) for i, place in enumerate(x)]
    return weighted(sorted(agents, key=lambda agent: Rank(agent.group), reverse=True))


@explicit
def test_a_calendar_of_events(x):
    calendar, total = [], 0.0
    for ticket, time in enumerate(x):
        heapq.heappush(calendar, (time, ticket, "start"))
    while calendar:
        time, ticket, kind = heapq.heappop(calendar)
        total = 0.5 * total + time
        if kind == "start":
            heapq.heappush(calendar, (time + x[0] ** 2, ticket, "end"))
    return total


@explicit
def test_a_shuffle_and_a_choice(x):
    agents, draws = [Agent(place) for place in x], random.Random(3)
    draws.shuffle(agents)
    del agents[0]
    return weighted(agents) * draws.choice(agents).place


@explicit
def test_a_list_that_is_kept_in_order(x):
    ordered = []
    for value in x:
        bisect.insort(ordered, value * value)
    return ordered[1] * ordered[bisect.bisect(ordered, 1.0)]


def test_a_search_that_alone_uses_an_argument_warns():
    def program(level):
        return float(bisect.bisect(EDGES, level))

    with pytest.warns(s2sad.GradientWarning, match="`level` decides a comparison"):
        s2sad.grad(program)(0.7)


def scaled(value):
    return COMMON.scale * np.sin(value)


@explicit
def test_a_helper_reads_what_its_caller_put_in_a_global(x):
    COMMON.scale = x[0]
    return sum(scaled(value) for value in x)


@explicit
def test_a_clip_with_one_bound(x):
    return np.sum(np.clip(x, 0.5, None) ** 2 * np.clip(x, None, 1.0))
