"""Hand a call that is spelled for NumPy or SciPy to CuPy, or refuse it."""

from __future__ import annotations

import inspect
import re
import sys
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal, place_of
from s2sad_rules.table.forms import Composite, Function

Args = Sequence[Any]
Kwargs = Mapping[str, Any]

_CONVERSION = "Implicit conversion"  # how CuPy's error for `np.asarray` begins
_ON_THE_HOST = "Compute that step on the host, between `cupy.asnumpy` and `cupy.asarray`."


def forwarded(name: str, version: Function | None, args: Args, kwargs: Kwargs) -> Any:
    """Call the device's version of `name`. If it lacks this call, the composite takes over."""
    if version and ".fft." in name and name.endswith(("n", "2")):
        args, kwargs = _with_full_lengths(version, args, kwargs)
    try:
        if version:
            return version(*args, **kwargs)
    except NotImplementedError:
        pass
    except TypeError:
        if version and _takes(version, args, kwargs):
            raise
    rule = registry.rule_for(name, args, kwargs)
    if not isinstance(rule, Composite):
        raise lacking(name)
    try:
        return rule.function(*args, **kwargs)
    except TypeError as error:
        if str(error).startswith(_CONVERSION):  # one of its steps is for the host alone
            raise lacking(name) from error
        raise


def lacking(name: str) -> Refusal:
    return Refusal(f"CuPy has no `{name}` for this call", _ON_THE_HOST)


def as_refusal(error: BaseException) -> Refusal | None:
    """For an error that says that a CuPy array was taken for one of NumPy's."""
    if type(error) not in (TypeError, AttributeError) or "cupy" not in sys.modules:
        return None
    name = sys.modules["cupy"].ndarray.__name__
    if not re.search(rf"(?<!numpy\.)\b{name}\b|^{_CONVERSION}", str(error)):
        return None
    places = (place_of(*entry) for entry in traceback.walk_tb(error.__traceback__))
    cause = f"a device's array cannot stand for NumPy's here ({error})"
    return Refusal(cause, _ON_THE_HOST, [None, *filter(None, places)][-1])


def _takes(function: Function, args: Args, kwargs: Kwargs) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # a compiled function with no signature
        return not kwargs.keys() - {"out", "dtype", "casting"}
    return True


def _with_full_lengths(transform: Function, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
    """Among a transform's lengths, -1 means the whole axis. CuPy would cut it short."""
    if not _takes(transform, args, kwargs):
        return args, kwargs
    bound = inspect.signature(transform).bind(*args, **kwargs)
    lengths, axes = (bound.arguments.get(name) for name in ("s", "axes"))
    if isinstance(lengths, Sequence):
        pairs = zip(lengths, range(-len(lengths), 0) if axes is None else axes, strict=True)
        bound.arguments["s"] = tuple(args[0].shape[axis] if n == -1 else n for n, axis in pairs)
    return bound.args, bound.kwargs
