"""The public functions."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Released pickles look here for what is now in `gradients`."""
    if name not in ("Gradient", "grad", "jvp", "source", "value_and_grad", "vjp"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__("s2sad.api.gradients", fromlist=[name]), name)
