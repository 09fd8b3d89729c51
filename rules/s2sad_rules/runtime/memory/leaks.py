"""What one derivative call remembers of differentiated values that left by a side door."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Leaks:
    # The magnitudes that differentiated values were printed or saved as.
    written: set[float] = field(default_factory=set)
    # Texts that show one such value alone, by id: the text, the value, and how it was printed.
    numerals: dict[int, tuple[str, Any, Any]] = field(default_factory=dict)
    has_run_program: bool = False  # another program has had the chance to compute with those
    addressed: dict[int, Any] = field(default_factory=dict)  # arrays whose address was taken
    # Compiled objects and packages that were shown a differentiated value and may have kept it.
    holders: dict[int, Any] = field(default_factory=dict)
    packages: set[str] = field(default_factory=set)
    # Dict keys and bytes that were made of differentiated values, each with what it was made of.
    keys: dict[Any, Any] = field(default_factory=dict)
    fingerprints: dict[bytes, Any] = field(default_factory=dict)
