"""Compile kernel records with real CuPy's generator, one JSON line in and one out for each.

It is a process of its own so that real CuPy never meets the fake, or the tests' `sys.modules`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cupy
import numpy as np
from cupy._core import _carray, _kernel, _scalar, core

from s2sad.testing.fake_cupy import kernel_build

ARRAY, INDEXER, SCALAR = 1, 2, 3  # CuPy's kinds of argument


def device_source(record, headers):
    kernel = cupy.ElementwiseKernel(**record["text"])
    dtypes = tuple(map(np.dtype, record["dtypes"]))
    *_, placeholders = kernel._decide_params_type(dtypes[: kernel.nin], dtypes[kernel.nin :])
    arguments = (
        *map(describe, dtypes, record["ranks"]),
        _kernel._ArgInfo(INDEXER, _carray.Indexer, None, 2, True, True),
    )
    body = _kernel._get_elementwise_kernel_code(
        arguments,
        placeholders,
        kernel.params,
        kernel.operation,
        kernel.name,
        kernel.preamble,
        **kernel.kwargs,
    )
    if "float16" in record["dtypes"]:
        headers = [*headers, "cupy/float16.cuh"]
    return "\n".join([*(f"#include <{header}>" for header in headers), body])


def describe(dtype, rank):
    if rank is None:
        return _kernel._ArgInfo(SCALAR, _scalar.CScalar, dtype, 0, True, True)
    return _kernel._ArgInfo(ARRAY, cupy.ndarray, dtype, rank, rank == 0, True)


def nvrtc(record):
    options = ("-arch=sm_80", "-ftz=true", "--device-as-default-execution-space")
    source = device_source(record, core._cupy_header_list)
    program = cupy.cuda.compiler._NVRTCProgram(source, method="cubin")
    try:
        program.compile(core.assemble_cupy_compiler_options(options))
    except cupy.cuda.compiler.CompileException as error:
        return f"{error}\n{source}"
    return None


def hipcc(record):
    headers = ["hip/hip_runtime.h", *core._cupy_header_list, "cupy/hip_workaround.cuh"]
    source = device_source(record, headers)
    includes = [f"-I{folder}" for folder in (kernel_build.INCLUDE, kernel_build.cupy_headers())]
    command = ["hipcc", "--genco", "--offload-arch=gfx90a", "-std=c++17", *includes, "kernel.hip"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.hip").write_text(source)
        environment = os.environ | {"HIP_PLATFORM": "amd"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return f"{done.stderr}\n{source}" if done.returncode else None


if __name__ == "__main__":
    for line in sys.stdin:
        compiler, record = json.loads(line)
        print(json.dumps({"nvrtc": nvrtc, "hipcc": hipcc}[compiler](record)), flush=True)
