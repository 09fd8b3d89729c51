"""Real scalars that depend on every entry of an array differently, so that no error can cancel."""

import numpy as np


def weighted(y):
    """A sum in which every entry has its own weight."""
    k = np.arange(1.0, np.size(y) + 1).reshape(np.shape(y))
    return np.sum(np.cos(k * k) * y)


def phased(y):
    """The real part of a sum in which every entry has its own complex weight."""
    k = np.arange(1.0, np.size(y) + 1).reshape(np.shape(y))
    return np.sum(np.real((np.cos(k * k) + 1j * np.sin(2 * k)) * y))
