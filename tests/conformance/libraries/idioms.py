# ruff: noqa: SIM105
"""Idioms that scientific libraries are built from, each reduced to a few lines."""

import copy
from itertools import chain

import numpy as np
import scipy.optimize
import scipy.stats

from tests.conformance.cases import case, positive, real


class Outline:
    """A polygon that recomputes its perimeter only when its corners' bytes have changed."""

    def __init__(self, corners):
        self.corners = np.array(corners)
        self.fingerprint = self.known = None

    def perimeter(self):
        fingerprint = hash(self.corners.tobytes())
        if fingerprint != self.fingerprint:
            sides = np.roll(self.corners, 1, axis=0) - self.corners
            self.fingerprint, self.known = fingerprint, np.linalg.norm(sides, axis=1).sum()
        return self.known


@case(real(5, 2))
def cache_checked_by_a_hash_of_the_bytes(corners):
    outline = Outline(corners)
    before = outline.perimeter()
    outline.corners[0] *= 2.0
    return before * outline.perimeter() + outline.perimeter()


ENERGIES = {}


@case(real(4), refusal="allowed")
def lasting_cache_keyed_by_a_hash_of_the_bytes(signal):
    """A hit hands back the number of an earlier call, which must not pass for a constant."""
    key = hash(signal.tobytes())
    if key not in ENERGIES:
        ENERGIES[key] = np.sum(signal**2)
    return ENERGIES[key]


@case(real(3), real(2))
def object_array_of_polynomials(first, second):
    table = np.empty((1, 2), dtype=object)
    table[0, 0], table[0, 1] = first, second
    degree = max(cell.item().size for cell in np.nditer(table, flags=["refs_ok"]))
    return degree * np.polyval(table[0, 0], 0.7) * np.polyval(table[0, 1], 0.7)


@case(real(3), real(2))
def object_array_filled_from_a_list(first, second):
    ragged = np.empty(2, dtype=object)
    ragged[:] = [first, second]
    return np.sum(ragged[0] ** 2) * np.sum(ragged[1])


class Trace(np.ndarray):
    """An array with a label."""

    def __array_finalize__(self, parent):
        self.label = getattr(parent, "label", None)


@case(real(4))
def loss_is_a_zero_dimensional_subclass(samples):
    return np.sum(samples.view(Trace) ** 2)


class Audited(np.ndarray):
    """An array that sees every NumPy function, and leaves it to the base class."""

    def __array_function__(self, function, types, args, kwargs):
        return super().__array_function__(function, types, args, kwargs)


@case(real(3), real(2, 1))
def array_function_handed_to_the_base_class(row, column):
    wide, tall = np.broadcast_arrays(row.view(Audited), column.view(Audited), subok=True)
    return np.sum(np.asarray(wide) * np.asarray(tall) ** 2)


class Lattice:
    """Poses as an array: its special methods are properties that fetch the array's own."""

    def __init__(self):
        self.vectors = np.zeros((2, 2))

    __getitem__ = property(lambda self: self.vectors.__getitem__)
    __setitem__ = property(lambda self: self.vectors.__setitem__)


@case(real(2, 2))
def special_methods_that_are_properties(vectors):
    lattice = Lattice()
    lattice[:] = vectors
    return np.sum(lattice[0] * lattice[1] ** 2)


@case(real(4))
def attribute_set_on_an_array_if_it_takes_one(angles):
    cosines = np.cos(angles)
    try:
        cosines.name = "cosines"
    except AttributeError:
        pass
    return np.sum(cosines**2)


class Combination:
    """Unknown attributes are looked up among its parts, which exist only after `__init__`."""

    def __init__(self, **parts):
        self.parts = parts

    def __getattr__(self, name):
        if name in self.parts:
            return self.parts[name]
        raise AttributeError(name)

    def __call__(self, x):
        return self.gain * x + self.offset


@case(1.3, 0.4)
def callable_whose_getattr_needs_a_finished_instance(gain, offset):
    return Combination(gain=gain, offset=offset)(0.7) ** 2


class Component:
    def __init__(self, value):
        self.value = value
        self.band = np.array([1.0, 2.0])


@case(positive(3))
def enumerated_chain_of_connections(values):
    first, second, third = (Component(value) for value in values)
    nodes = [[(first, 0), (second, 0)], [(second, 1), (third, 0)]]
    ports = list(enumerate(chain.from_iterable(nodes)))
    return sum(
        (number + side) * np.sum(part.band * part.value**2) for number, (part, side) in ports
    )


class Lifetime(scipy.stats.rv_continuous):
    """A distribution whose parameter is an attribute, and not an argument of its methods."""

    def __init__(self, mean):
        self.typical = mean
        super().__init__(a=0.0)

    def _ppf(self, level):
        return -self.typical * np.log1p(-level)


@case(1.7)
def draws_from_a_distribution_that_holds_its_parameter(mean):
    return np.sum(Lifetime(mean).rvs(size=4, random_state=3) ** 2)


class Patch:
    """A cell of a mesh, which knows its neighbours, each of which knows it."""

    def __init__(self, height):
        self.height = height
        self.north = self.south = self.east = self.west = self.above = self.below = self
        self.parent = self.child = self.mirror = self.previous = self


@case(positive(3))
def objects_that_refer_to_each_other(heights):
    first, second, third = Patch(heights[0]), Patch(heights[1]), Patch(heights[2])
    first.east, second.west, second.north, third.south = second, first, third, second
    return first.east.north.height * third.south.west.height + second.height**2


class Cluster:
    def __init__(self, positions):
        self.positions = positions
        self.fixed = []

    def pin(self, atoms):
        if isinstance(atoms, list):
            self._fixed = atoms
        else:
            self._fixed = [atoms]

    @property
    def fixed(self):
        return self._fixed

    @fixed.setter
    def fixed(self, atoms):
        self.pin(atoms)


@case(real(3))
def empty_list_stored_by_a_setter(positions):
    cluster = Cluster(positions)
    twin = Cluster(2.0 * positions)
    twin.fixed = copy.deepcopy(cluster.fixed)
    return np.sum(cluster.positions * twin.positions)
