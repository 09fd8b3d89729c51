"""Ways around a division by zero that leave every other entry, and its derivatives, alone."""

from __future__ import annotations

from s2sad_rules.arrays.namespaces import Array, Namespace


def one_if_zero(xp: Namespace, divisor: Array) -> Array:
    """For a quotient whose numerator vanishes with its divisor, and which should then be zero."""
    return xp.where(divisor == 0, 1, divisor)
