"""The scatter kernel that CuPy lacks, in text that both CUDA and HIP compile.

Rows are sorted by bucket, and the first thread of each run combines the whole run. That needs no
atomics, so it serves every dtype, and it applies the updates in NumPy's order on every run.
"""

from __future__ import annotations

import functools
from typing import Any

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.device.library import cupy

COMBINATIONS = {
    "add": "total + value",
    "subtract": "total - value",
    "multiply": "total * value",
    "divide": "total / value",
    "maximum": "value > total || value != value ? value : total",
    "minimum": "value < total || value != value ? value : total",
    "fmax": "value > total || total != total ? value : total",
    "fmin": "value < total || total != total ? value : total",
}

_COMBINE_RUN = """
const ptrdiff_t first = i / width, column = i % width, key = keys[first];
if (first == 0 || keys[first - 1] != key) {{
    T total = target[key * width + column];
    for (ptrdiff_t row = first; row < rows && keys[row] == key; ++row) {{
        const T value = values[order[row] * width + column];
        total = T({combination});
    }}
    target[key * width + column] = total;
}}
"""


def combine_rows(name: str, target: Array, keys: Array, rows: Array) -> None:
    """`numpy.<name>.at(target, keys, rows)`, with the entries of `target` seen as such rows."""
    if not rows.size:
        return
    cp = cupy()
    order = cp.argsort(keys)
    kernel = _kernel(name, cp.ElementwiseKernel, cp.cuda.runtime.is_hip, target.device.id)
    kernel(keys[order], order, rows, rows.shape[0], rows.shape[1], target, size=rows.size)


@functools.cache
def _kernel(name: str, build: Any, is_hip: bool, device: int) -> Any:
    """The vendor and the device only key the cache."""
    inputs = "raw int64 keys, raw int64 order, raw T values, int64 rows, int64 width"
    text = _COMBINE_RUN.format(combination=COMBINATIONS[name])
    return build(inputs, "raw T target", text, f"s2sad_{name}_at")
