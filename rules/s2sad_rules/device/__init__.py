"""Run NumPy's spelling on CuPy's arrays. Nothing here imports CuPy before the user has."""

from s2sad_rules.device.counterparts import counterpart
from s2sad_rules.device.library import holds_cupy_array, is_from_usable_cupy
from s2sad_rules.device.streams import Placement, current_placement, placement

__all__ = [
    "Placement",
    "counterpart",
    "current_placement",
    "holds_cupy_array",
    "is_from_usable_cupy",
    "placement",
]
