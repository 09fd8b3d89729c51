"""Parts of CuPy that NumPy has no name for: `fuse`, scatters, sparse matrices and `ndimage`."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from s2sad.testing.fake_cupy import scatter, state, transfers
from s2sad.testing.fake_cupy.array import FakeArray
from s2sad.testing.fake_cupy.launch import (
    Function,
    holds_arrays,
    launch,
    require_array,
    unwrap,
)

_NDIMAGE = """
    affine_transform convolve convolve1d correlate correlate1d gaussian_filter gaussian_filter1d
    gaussian_laplace laplace map_coordinates maximum_filter median_filter minimum_filter prewitt
    rotate shift sobel uniform_filter uniform_filter1d zoom
"""


class Fusion:
    __module__ = "cupy._core.fusion"

    def __init__(self, func: Function) -> None:
        self.func = func
        functools.update_wrapper(self, func)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """It is one launch, whatever it computes."""
        logs = [(activity.log, len(activity.log)) for activity in state.watchers]
        result = self.func(*args, **kwargs)
        for log, start in logs:
            log[start:] = [step._replace(name="fused") for step in log[start : start + 1]]
        return result


def fuse(*args: Any, kernel_name: str | None = None) -> Any:
    return Fusion(*args) if args else Fusion


class spmatrix:
    """Its arrays are on the device, and SciPy computes with them."""

    format: str

    def __init__(self, arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False) -> None:
        if isinstance(arg1, spmatrix):
            arg1 = arg1._host()
        elif not holds_arrays(arg1):
            state.count_upload()
        build = getattr(_scipy("sparse"), f"{self.format}_matrix")
        matrix = build(unwrap(arg1), shape, dtype).tocoo()
        parts = launch("sparse matrix", lambda: (matrix.data, matrix.row, matrix.col), [])
        self.data, self._rows, self._columns = parts
        self.shape, self.dtype = matrix.shape, matrix.dtype

    def _host(self) -> Any:
        entries = unwrap((self.data, (self._rows, self._columns)))
        return _scipy("sparse").coo_matrix(entries, self.shape, copy=True).asformat(self.format)

    def get(self) -> Any:
        transfers.asnumpy(self.data)
        return self._host()

    @property
    def T(self) -> spmatrix:
        return coo_matrix((self.data, (self._columns, self._rows)), self.shape[::-1])

    def toarray(self) -> FakeArray:
        return launch("toarray", lambda data: self._host().toarray(), [self.data])  # type: ignore[no-any-return]

    def dot(self, other: FakeArray) -> FakeArray:
        operands = [self.data, require_array(other)]
        return launch("sparse product", lambda data, x: self._host() @ x, operands)  # type: ignore[no-any-return]

    def __matmul__(self, other: FakeArray) -> FakeArray:
        return self.dot(other)


class coo_matrix(spmatrix):
    format = "coo"


class csr_matrix(spmatrix):
    format = "csr"


def issparse(x: Any) -> bool:
    return isinstance(x, spmatrix)


def _scipy(module: str) -> Any:
    return importlib.import_module(f"scipy.{module}")


def _filter(name: str) -> Function:
    def function(input: FakeArray, *args: Any, **kwargs: Any) -> Any:
        return launch(name, getattr(_scipy("ndimage"), name), [require_array(input), *args], kwargs)

    return function


def _scatter(ufunc: str) -> Function:
    def function(a: FakeArray, slices: Any, value: Any) -> None:
        scatter.at(ufunc, a, slices, value)

    return function


def members() -> dict[str, Any]:
    """By their dotted paths, which each of them is told."""
    found: dict[str, Any] = {f"cupyx.scipy.ndimage.{n}": _filter(n) for n in _NDIMAGE.split()}
    for name, ufunc in {"add": "add", "max": "maximum", "min": "minimum"}.items():
        found[f"cupyx.scatter_{name}"] = _scatter(ufunc)
    for member in (spmatrix, coo_matrix, csr_matrix, issparse):
        found[f"cupyx.scipy.sparse.{member.__name__}"] = member
    for path, member in found.items():
        member.__module__, _, member.__name__ = path.rpartition(".")
        member.__qualname__ = member.__name__
    for method in (spmatrix.dot, spmatrix.__matmul__, spmatrix.toarray):
        method.__module__ = spmatrix.__module__
    return found
