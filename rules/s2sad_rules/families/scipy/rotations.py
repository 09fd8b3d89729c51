"""`scipy.spatial.transform`. Since SciPy 1.17 each compiled function has a twin in Python."""

from __future__ import annotations

import sys
from typing import Any

from s2sad_rules.runtime.follow.stand_ins import stand_in
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping

_HOME = "scipy.spatial.transform"
_OF_ROTATIONS = """
    from_quat from_matrix from_rotvec from_mrp from_euler from_davenport as_quat as_matrix as_rotvec
    as_mrp as_euler as_davenport inv magnitude approx_equal mean apply compose_quat align_vectors
"""


@bookkeeping
def _twin(name: str) -> Function:
    function: Function | None = getattr(sys.modules.get(f"{_HOME}._rotation_xp"), name, None)
    if function is None:
        raise Refusal(f"this SciPy has only compiled code for `{name}`", "Use SciPy 1.17 or later.")
    return function


def _declare(name: str) -> None:
    @stand_in(f"{_HOME}._rotation_cy.{name}")
    def in_python(*args: Any, **kwargs: Any) -> Any:
        return _twin(name)(*args, **kwargs)


for _name in _OF_ROTATIONS.split():
    _declare(_name)
