"""Run NumPy's spelling on CuPy's arrays. Nothing here imports CuPy before the user has."""

from s2sad_rules.device.counterparts import counterpart
from s2sad_rules.device.streams import Placement, placement

__all__ = ["Placement", "counterpart", "placement"]
