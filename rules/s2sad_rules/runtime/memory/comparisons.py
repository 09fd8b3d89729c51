"""What one derivative call remembers of comparisons that may hide a slope.

The compiler lists those of explicit code in its `Convention`, so that emitted code and kernels do
no work for them. Those that are followed at run time are noted as they run.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from types import CellType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from s2sad_rules.arrays.namespaces import is_cupy_array
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.runtime.memory import trees
from s2sad_rules.table.errors import Place
from s2sad_rules.table.forms import bookkeeping

_MOST_SUSPECTS = 256
_MOST_DOWNLOADED = 4096  # entries
_CALLABLE_PARTS = (FunctionType, CellType, MethodType, functools.partial)
_ON_HOST = (np.ndarray, np.generic, float, int, complex)


class Path(NamedTuple):
    """A part of a function's inputs."""

    root: int | str | tuple[FunctionType, str]  # a parameter, a free name, or one of a callee's
    keys: tuple[Any, ...] = ()  # indices, keys, attributes, and the bounds of slices
    is_exact: bool = True  # else it is only some of what the keys lead to


class Comparison(NamedTuple):
    """`subject` is tested for equality with `against`, or with None is used only to compare."""

    place: Place
    subject: Path
    against: Any = None  # a number or a path
    is_whole: bool = False  # the test is of all entries at once
    is_left_out: bool = False  # one branch of the test uses the subject, and the other does not
    others: tuple[Path, ...] = ()  # the test holds only if these are wholly equal to it too


class Suspect(NamedTuple):
    place: Place
    value: Any  # what was compared, or None if the arguments that it stems from are not known
    is_tie: bool  # an exact equality held; else the value decided some order
    wording: tuple[str, str] | None = None  # a cause and a remedy, in place of the usual ones
    is_left_out: bool = False  # so its slope is hidden, even if it has another from elsewhere


class Comparisons:
    @bookkeeping
    def __init__(self) -> None:
        self.suspects: list[Suspect] = []
        self.is_muted = False  # an inner derivative is followed, whose own rules compare
        self.outcomes: dict[Any, tuple[Any, bool]] = {}  # each site's latest subject and outcome
        self.gaps: dict[Any, list[float]] = {}  # between the sides, at each site in a package

    def add(self, suspect: Suspect) -> None:
        if len(self.suspects) < _MOST_SUSPECTS and not self.is_muted:
            self.suspects.append(suspect)

    @bookkeeping
    def note_call(self, listed: Sequence[Comparison], function: Any, args: Sequence[Any]) -> None:
        """Before emitted code runs, and may change its arguments."""
        for comparison in listed:
            subject, against = _at(comparison.subject, function, args), comparison.against
            if against is None:
                if subject is not None:
                    self.add(Suspect(comparison.place, subject, is_tie=False))
                continue
            against = _at(against, function, args) if isinstance(against, Path) else against
            if (tied := ties_between(subject, against, comparison.is_whole)) is None:
                continue
            others = [_at(path, function, args) for path in comparison.others]
            if all(ties_between(other, against, True) is not None for other in others):
                self.add(Suspect(comparison.place, tied, True, None, comparison.is_left_out))


def numbers_in(value: Any) -> np.ndarray:
    """In a row. Those of a large device array are left out."""
    leaves = map(_downloaded_if_small, trees.leaves(value, deep=True))
    found = [leaf for leaf in leaves if isinstance(leaf, _ON_HOST)]
    rows = [np.asarray(leaf).ravel() for leaf in found]
    rows = [row for row in rows if row.dtype.kind in "biufc"]
    return rows[0] if len(rows) == 1 else np.concatenate([np.zeros(0), *rows])


def _downloaded_if_small(value: Any) -> Any:
    return to_host(value) if is_cupy_array(value) and value.size <= _MOST_DOWNLOADED else value


def ties_between(subject: Any, against: Any, is_whole: bool) -> Any:
    """The subject's numbers that equal their counterparts; None if there are none."""
    if isinstance(subject, float) and isinstance(against, float | int):
        return subject if subject == against else None
    ours, theirs = numbers_in(subject), numbers_in(against)
    is_tied = ours == theirs if theirs.size in (1, ours.size) else np.isin(ours, theirs)
    return ours[is_tied] if is_tied.any() and (is_tied.all() or not is_whole) else None


def _at(path: Path, function: Any, args: Sequence[Any]) -> Any:
    """None if it is not there. None of the user's code runs."""
    root = (function, path.root) if isinstance(path.root, str) else path.root
    value = args[root] if isinstance(root, int) else _free(*root)
    for key in path.keys:
        value = _downloaded_if_small(value)
        if isinstance(key, str) and type(value) in _CALLABLE_PARTS:
            with contextlib.suppress(ValueError):  # an empty cell
                value = getattr(value, key, None)
        elif isinstance(key, str):
            table = value if isinstance(value, dict) else dict(trees.children(value, True) or ())
            is_field = isinstance(value, tuple) and key in getattr(value, "_fields", ())
            value = getattr(value, key) if is_field else dict.get(table, key)
        elif type(value) in (list, tuple, np.ndarray) or isinstance(value, tuple):
            with contextlib.suppress(IndexError):
                value = value[slice(*key) if type(key) is tuple else key]
                continue
            return None
        else:
            value = dict.get(value, key) if type(value) is dict and type(key) is int else None
    return value


def _free(function: FunctionType, name: str) -> Any:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    with contextlib.suppress(ValueError):  # the cell is empty
        return cells[name].cell_contents if name in cells else function.__globals__.get(name)
    return None
