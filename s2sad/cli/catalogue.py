"""Every function that s2sad knows by name, and what it can do with each.

Constants and refusals come from the rules. The rest is in `catalogue.csv`, which is written from
the samples that the tests check, so it claims nothing that is not tested.
"""

from __future__ import annotations

import csv
import importlib
import importlib.util
from pathlib import Path
from typing import NamedTuple

from s2sad_rules.table import registry
from s2sad_rules.table.forms import Constant, Elementwise, Refused, Rule, declared

TESTED = Path(__file__).with_suffix(".csv")


class Entry(NamedTuple):
    """`how` is "rule", "composite", "source", "constant" or "refused"."""

    name: str
    how: str
    complex: bool = False
    forward: bool = False
    device: bool = False
    reason: str = ""


def entries() -> list[Entry]:
    """Sorted by name. SciPy's constants and refusals are there only if it is installed."""
    if importlib.util.find_spec("scipy"):
        importlib.import_module("scipy")
    registry.refresh()
    with TESTED.open(newline="") as table:
        found = [
            Entry(name, how, *[flag == "1" for flag in flags])  # type: ignore[arg-type]
            for name, how, *flags in csv.reader(table)
        ]
    for name, (first, *others) in declared.items():
        if "._" in name:
            continue
        if isinstance(first, Refused):
            found.append(Entry(name, "refused", reason=first.reason))
        elif all(map(_is_flat, [first, *others])):
            found.append(Entry(name, "constant"))
    return sorted(found)


def _is_flat(rule: Rule) -> bool:
    return isinstance(rule, Constant) or (isinstance(rule, Elementwise) and not rule.partials)
