"""Everything that code emitted by s2sad imports. It needs only NumPy.

Modules written by `s2sad transform` call these names, and each rule's `*_pullback`, so none may be
removed or change its meaning.
"""

from __future__ import annotations

import builtins
import sys
from typing import Any

from numpy import errstate

from s2sad_rules import released_paths
from s2sad_rules.arrays.buckets import extreme_shares
from s2sad_rules.arrays.cotangents import (
    conj,
    divide,
    outline,
    over,
    over_norm,
    project,
    real_like,
    select,
    spread,
    sum_times,
    times,
    unbroadcast,
    zeros_like,
)
from s2sad_rules.arrays.functions import abs2, abs_squared, cis, cispi, with_slope
from s2sad_rules.arrays.indexing import add_at, at, take_at
from s2sad_rules.arrays.namespaces import is_array, namespace
from s2sad_rules.arrays.scatter import gather, scatter
from s2sad_rules.arrays.tangents import as_buffer, detached, scaled, tangent_of
from s2sad_rules.device import counterpart
from s2sad_rules.runtime.boundary.identity import stop_gradient
from s2sad_rules.runtime.boundary.recomputing import checkpoint, checkpointed, recomputed
from s2sad_rules.runtime.boundary.shipped import Transformed
from s2sad_rules.runtime.follow.items import iterate, iterate_reversed, unpack
from s2sad_rules.runtime.follow.keys import checked_key
from s2sad_rules.runtime.follow.kinks import note_kink
from s2sad_rules.runtime.follow.placing import device_namespace, on_device, updated
from s2sad_rules.runtime.follow.pushforwards import pushforward
from s2sad_rules.runtime.follow.syntax import (
    UNBOUND,
    Attributes,
    Context,
    Items,
    ask,
    check_bound,
    check_keywords,
    check_real,
    class_checker,
    class_option,
    compared,
    contains,
    decorator,
    element,
    has_keys,
    is_instance,
    is_sequence,
    matched_argument,
    pass_on_refusal,
    power,
    traceback_of,
    truth,
    unpack_each,
    without,
)
from s2sad_rules.runtime.memory.memory import Convention
from s2sad_rules.runtime.memory.tape import frozen
from s2sad_rules.solvers.fixed_points import ConvergenceError, fixed_point
from s2sad_rules.solvers.roots import implicit_root
from s2sad_rules.table import registry
from s2sad_rules.table.errors import GradientWarning, UnsupportedError

__all__ = [
    "UNBOUND", "Attributes", "Context", "Convention", "ConvergenceError", "GradientWarning",
    "Items", "Transformed", "UnsupportedError", "abs2", "abs_squared", "add_at", "as_buffer", "ask",
    "at", "builtins", "check_bound", "check_keywords", "check_real", "checked_key", "checkpoint",
    "checkpointed", "cis", "cispi", "class_checker", "class_option", "compared", "conj", "contains",
    "counterpart", "decorator", "detached", "device_namespace", "divide", "element", "errstate",
    "extreme_shares", "fixed_point", "frozen", "gather", "has_keys", "implicit_root", "is_array",
    "is_instance", "is_sequence", "iterate", "iterate_reversed", "matched_argument", "namespace",
    "note_kink", "on_device", "outline", "over", "over_norm", "pass_on_refusal", "power", "project",
    "pushforward", "real_like", "recomputed", "scaled", "scatter", "select", "spread",
    "stop_gradient", "sum_times", "take_at", "tangent_of", "times", "traceback_of", "truth",
    "unbroadcast", "unpack", "unpack_each", "updated", "with_slope", "without", "zeros_like",
]  # fmt: skip

released_paths.keep_alive()


def __getattr__(name: str) -> Any:
    """The families are loaded when one of their pullbacks is first asked for."""
    if name.endswith(("_pullback", "_pushforward")) and (found := registry.function_named(name)):
        globals()[name] = found
        return found
    if moved := sys.modules.get(f"{__name__}.{name}"):
        return moved
    raise AttributeError(f"module 's2sad_rules' has no attribute {name!r}")
