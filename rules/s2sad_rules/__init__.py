"""Everything that code emitted by s2sad imports. It needs only NumPy."""

from s2sad_rules.functions import abs2, cis, cispi
from s2sad_rules.scatter import gather, scatter

__all__ = ["abs2", "cis", "cispi", "gather", "scatter"]
