"""Ways around a division by zero that leave every other entry, and its derivatives, alone."""

from __future__ import annotations

from s2sad_rules.arrays.namespaces import Array, Namespace


def one_if_zero(xp: Namespace, divisor: Array) -> Array:
    """For a quotient whose numerator vanishes with its divisor, and which should then be zero."""
    return xp.where(divisor == 0, 1, divisor)


def flat_root(xp: Namespace, total: Array, degree: float = 2) -> Array:
    """The root of a sum of powers, with no slope at zero, like a norm."""
    return xp.where(total == 0, 0.0, one_if_zero(xp, total) ** (1 / degree))
