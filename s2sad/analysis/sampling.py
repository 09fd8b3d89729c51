"""Learn the kind of a function's result by running it on tiny samples, so no rule has to say it."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.analysis.kinds import NOTHING, UNKNOWN, Box, Inert, Kind, Known, Numeric, Tuple
from s2sad.analysis.signatures import GENERATORS, Describer, kind_of, nothing_is_active
from s2sad_rules.table.interpreter import without_warnings

_TYPES = {"b": bool, "i": int, "f": float, "c": complex}
_ANY_FORM = frozenset(["python", "scalar", "array"])


@dataclass(frozen=True)
class _Trial:
    size: int  # of every axis, and of a list
    integer: int  # stands for an integer that is not a literal
    keeps_literals: bool
    rank: int  # stands for an unknown rank
    form: int  # picks among the forms that a value may have


_TRIALS = (
    _Trial(1, 1, keeps_literals=True, rank=1, form=1),
    _Trial(3, 0, keeps_literals=True, rank=2, form=2),
    _Trial(2, 2, keeps_literals=True, rank=3, form=0),
    _Trial(1, 1, keeps_literals=False, rank=0, form=0),
)


class _NoSample(Exception):
    pass


def can_sample(kind: Kind) -> bool:
    """Samples cannot stand for a string that is not a literal, or a dtype that may be integer."""
    return kinds.is_plain(kind) and not any(
        part == kinds.TEXT
        or (isinstance(part, Inert) and len(part.fields - kinds.INEXACT) * len(part.fields) > 1)
        for part in kinds.parts(kind)
    )


def result_kind(name: str, args: list[Kind], kwargs: dict[str, Kind], varying: bool) -> Kind | None:
    """The kind that the function declared as `name` returns; None if no sample of it ran."""
    given = Tuple((*args, *kwargs.values()))
    if not can_sample(given):
        return None
    outline = kinds.mapped(given, _without_origin)
    assert isinstance(outline, Tuple)
    return _result_kind(name, outline, tuple(kwargs), varying)


def vague(fields: frozenset[str]) -> Numeric:
    return Numeric(fields, _ANY_FORM, None)


def _without_origin(kind: Kind) -> Kind:
    if isinstance(kind, Numeric):
        value = (
            kind.value if isinstance(kind.value, int) or kind.value in (np.inf, -np.inf) else None
        )
        return Numeric(kind.fields, kind.forms, kind.rank, value=value)
    return replace(kind, sites=frozenset()) if isinstance(kind, Box) else kind


@functools.lru_cache(maxsize=4096)
def _result_kind(name: str, given: Tuple, keywords: tuple[str, ...], varying: bool) -> Kind | None:
    function = _function_named(name)
    numbers = [part for part in kinds.parts(given) if isinstance(part, Numeric | Inert)]
    is_mixed = any(len(part.fields) > 1 for part in numbers)
    by_field = [
        [kind for trial in _TRIALS if (kind := _try(function, given, keywords, trial, pick))]
        for pick in ((min, max) if is_mixed else (min,))
    ]
    if not any(by_field):
        return None
    result = kinds.join_all(kind for found in by_field for kind in found)
    possible = frozenset("".join("".join(part.fields) for part in numbers))
    if varying or not all(by_field):
        result = kinds.mapped(result, lambda part: _with_fields(part, possible, varying))
    elif is_mixed:
        result = kinds.mapped(result, _with_fields_between)
    is_always_scalar = getattr(result, "rank", None) == 0 and max(map(len, by_field)) > 2
    if varying or (_hides_rank(given) and not is_always_scalar):
        result = kinds.mapped(result, _with_any_rank)
    return result


def _hides_rank(given: Kind) -> bool:
    """Could the result's rank depend on something that the samples only guessed?"""
    for part in kinds.parts(given):
        if isinstance(part, Numeric):
            is_flag = part.fields == {"b"} and "python" in part.forms and part.value is None
            if part.rank is None or is_flag:
                return True
        elif isinstance(part, Box) and any(
            isinstance(item, Numeric) and item.fields == {"i"} and not item.is_array
            for item in kinds.children(part)
        ):
            return True
    return False


def _with_fields(kind: Kind, possible: frozenset[str], varying: bool) -> Kind:
    if not isinstance(kind, Numeric) or not kind.may_vary:
        return kind
    return replace(kind, fields=kind.fields | (kinds.INEXACT if varying else possible))


def _with_fields_between(kind: Kind) -> Kind:
    """The samples had the narrowest and the widest fields; a mixture gives those between."""
    if not isinstance(kind, Numeric):
        return kind
    places = [kinds.FIELDS.index(field) for field in kind.fields]
    return replace(kind, fields=frozenset(kinds.FIELDS[min(places) : max(places) + 1]))


def _with_any_rank(kind: Kind) -> Kind:
    if isinstance(kind, Numeric) and kind.forms != {"python"}:
        return replace(kind, rank=None, forms=kind.forms | {"scalar", "array"})
    if isinstance(kind, Tuple) and kind.cls is tuple:
        return kinds.sequence(tuple, kinds.join_all(kind.items))
    return kind


def _function_named(name: str) -> Callable[..., Any]:
    root, *path = name.split(".")
    if root == "ndarray":
        is_method = callable(getattr(np.ndarray, path[0], None))

        def member(receiver: Any, *args: Any, **kwargs: Any) -> Any:
            found = getattr(receiver, path[0])
            return found(*args, **kwargs) if is_method else found

        return member
    return functools.reduce(getattr, path, importlib.import_module(root))  # type: ignore[return-value]


def _try(
    function: Callable[..., Any], given: Tuple, keywords: tuple[str, ...], trial: _Trial, pick: Any
) -> Kind | None:
    try:
        values = [_sample(kind, trial, pick) for kind in given.items]
        split = len(values) - len(keywords)
        with without_warnings(), np.errstate(all="ignore"):
            result = function(*values[:split], **dict(zip(keywords, values[split:], strict=True)))
    except Exception:
        return None
    return kinds.mapped(kind_of(Describer()(result, nothing_is_active), None), _without_origin)


def _sample(kind: Kind, trial: _Trial, pick: Any) -> Any:
    if isinstance(kind, Numeric):
        return _sample_number(kind, trial, pick(kind.fields, key=kinds.FIELDS.index))
    if isinstance(kind, Known):
        return kind.value
    if isinstance(kind, Tuple):
        items = [_sample(item, trial, pick) for item in kind.items]
        return items if kind.cls is list else tuple(items)
    if isinstance(kind, Box) and kind.cls in (list, tuple):
        item = kinds.join_all(kinds.children(kind))
        count = 0 if item is NOTHING else trial.size
        return kind.cls(_sample(item, trial, pick) for _ in range(count))
    if isinstance(kind, Inert):
        if kind.cls is np.dtype:
            return np.dtype(_TYPES[pick(kind.fields, key=kinds.FIELDS.index)])
        if kind.cls in GENERATORS:
            return kind.cls(np.random.PCG64(0))
        if kind.cls in (range, slice):
            return range(trial.size) if kind.cls is range else slice(None)
    raise _NoSample(UNKNOWN)


def _sample_number(kind: Numeric, trial: _Trial, field: str) -> Any:
    if kind.value is not None:
        is_small = abs(kind.value) <= 4 and trial.keeps_literals
        is_kept = field != "i" or is_small or kind.value <= 0 <= kind.value + 4
        return kind.value if is_kept else trial.integer
    rank = trial.rank if kind.rank is None else kind.rank
    if not kind.may_be_array:
        rank = 0
    scalar = {"b": trial.size == 1, "i": trial.integer, "f": 0.5 * trial.size}.get(field, 0.5 + 0j)
    if rank == 0:
        forms = [form for form in ("python", "scalar", "array") if form in kind.forms]
        form = forms[min(trial.form, len(forms) - 1)]
        return scalar if form == "python" else np.array(scalar)[() if form == "scalar" else ...]
    array: Any = np.full((trial.size,) * rank, {"b": True, "i": 0}.get(field, 0.25), _TYPES[field])
    # Matrices are positive definite, so that solves and factorisations run.
    return array + np.eye(trial.size) / 2 if rank > 1 and field in "fc" else array
