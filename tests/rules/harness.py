"""One record of samples for each rule drives every generic check."""

import functools
import importlib
import inspect
import pkgutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(eq=False)
class Sample:
    """A call `function(*args)`, differentiated in every float or complex argument.

    `function` is a lambda in NumPy's spelling, alone on its lines, that returns an array, a scalar
    or a tuple or list of them. It may write to its arguments. For another array library, the NumPy
    and SciPy modules that it names are replaced by that library's.
    """

    rule: str  # the public name that it covers
    function: Any
    args: tuple
    expect: tuple | None = None  # at kinks: exact gradients of the sum of the result
    single: bool = True  # also check it in single precision
    device: bool = True  # CuPy has this function
    standard: bool = False  # the array API standard has it, in this spelling
    thorough: bool = True  # also check it in the recorded form and with strided arguments
    nested: bool = True  # it may stand for its rule in the test of second derivatives
    works: bool = True  # the installed library takes such a call, if it has the function


def sample(rule, function, *args, **options):
    return Sample(rule, function, args, **options)


def through_source(name, function, *args, nested=False, works=True):
    """A call that runs through a library's own Python, which is slow to compile."""
    lighter = {"single": False, "device": False, "thorough": False}
    return Sample(name, function, args, nested=nested, works=works, **lighter)


def is_at_least(library, version):
    return np.lib.NumpyVersion(library.__version__) >= f"{version}.0"


@functools.cache
def is_installed(name):
    """An older NumPy or SciPy may lack a function."""
    try:
        return not name.startswith(("numpy.", "scipy.")) or pkgutil.resolve_name(name) is not None
    except (AttributeError, ImportError):
        return False


@functools.cache
def all_samples():
    """Every record in `samples/` that can run here, by a name such as `fft-numpy.fft.rfft-2`."""
    named = {}
    for path in sorted(Path(__file__).with_name("samples").glob("[a-z]*.py")):
        records = importlib.import_module(f"tests.rules.samples.{path.stem}").SAMPLES
        for position, record in enumerate(records):
            earlier = sum(other.rule == record.rule for other in records[:position])
            if record.works and is_installed(record.rule):
                named[f"{path.stem}-{record.rule}-{earlier}"] = record
    return named


def _generator():
    """The running module's own, so that its data does not depend on what was imported before."""
    frame = inspect.currentframe()
    while frame.f_globals is globals():
        frame = frame.f_back
    return _generator_named(frame.f_globals["__name__"].rpartition(".")[2])


@functools.cache
def _generator_named(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def real(*shape):
    return _generator().standard_normal(shape or None)


def uniform(low, high, *shape):
    return _generator().uniform(low, high, shape or None)


def positive(*shape):
    return uniform(0.5, 2.0, *shape)


def cplx(*shape):
    return real(*shape) + 1j * real(*shape)
