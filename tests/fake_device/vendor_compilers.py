"""Ask NVRTC and hipcc whether a kernel that ran on the fake device would compile for a GPU."""

import atexit
import dataclasses
import functools
import hashlib
import json
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from s2sad.testing.fake_cupy import kernel_build

WORKER = Path(__file__).with_name("vendor_worker.py")


@functools.cache
def installed():
    """The compilers at hand, each with a mark of its version. Both need CuPy's generator."""
    versions = {d.name.lower().replace("_", "-"): d.version for d in metadata.distributions()}
    cupy = [(name, version) for name, version in versions.items() if name.startswith("cupy")]
    found = {}
    if cupy and "nvidia-cuda-nvrtc" in versions:
        found["nvrtc"] = [cupy, versions["nvidia-cuda-nvrtc"]]
    if cupy and (hipcc := shutil.which("hipcc")):
        found["hipcc"] = [cupy, hipcc, Path(hipcc).stat().st_mtime]
    return found


@functools.cache
def complaint(compiler, record):
    """What "nvrtc" or "hipcc" says against a `KernelRecord`, or None if it compiles."""
    worker = _worker()
    print(json.dumps([compiler, dataclasses.asdict(record)]), file=worker.stdin, flush=True)
    answer = worker.stdout.readline()
    if not answer:
        _worker.cache_clear()
        raise RuntimeError(f"{WORKER.name} ended on {record}; see its standard error")
    return json.loads(answer)


def complaints(record):
    """The same for every installed compiler. A success is kept on disk, as it costs seconds."""
    found = []
    for compiler, version in installed().items():
        key = repr([compiler, version, record, WORKER.read_text()]).encode()
        passed = kernel_build.cache_folder() / f"{hashlib.sha256(key).hexdigest()[:32]}.{compiler}"
        if passed.exists():
            continue
        if said := complaint(compiler, record):
            found.append(f"{compiler} refuses kernel {record.text.name} {record.dtypes}:\n{said}")
        else:
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()
    return found


@functools.cache
def _worker():
    # With -P the script's folder stays off the module path.
    command = [sys.executable, "-P", str(WORKER)]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(worker.communicate)
    return worker
