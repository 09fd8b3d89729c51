"""Time value and gradient side by side, in s2sad and in the peers that are installed.

Each engine runs in a process of its own, and each gradient is checked before it is timed. For
s2sad each workload gets a new process and an empty kernel cache, so its first call is a real one.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import inputs
from engines import ENGINES, GPUS, OURS, PEERS, PLAIN
from report import print_report

DEVICE_WORKLOADS = ["cispi", "complex_broadcast", "scatter", "gaussian_process"]
NATURAL_ENGINES = [PLAIN, *OURS, "jax.jit"]
DEVICE_ENGINES = [engine for engine in ENGINES if engine != "autograd"]


def parse_options(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(inputs.names())}")
    add("--natural", action="store_true", help="time the natural programs, beside `jax.jit`")
    add("--engines", type=lambda text: text.split(","), help=f"{PLAIN},{','.join(ENGINES)}")
    add("--device", choices=("cpu", *GPUS, "fake"), default="cpu")
    add("--seconds", type=float, default=0.6, help="how long to repeat each call")
    add("--scale", type=int, default=1, help="multiply the work; above 1, nothing is checked")
    add("--peer-python", action="append", default=[], help="another interpreter that has peers")
    add("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args(arguments)

    is_host = options.device == "cpu"
    engines = [PLAIN, *ENGINES] if is_host else DEVICE_ENGINES
    names = inputs.names()
    usual = names if is_host else DEVICE_WORKLOADS
    if options.natural:
        engines, names = NATURAL_ENGINES[not is_host :], inputs.natural_names()
        usual = names
    options.engines, options.names = options.engines or engines, options.names or usual
    for given, known in (options.names, names), (options.engines, engines):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    if options.scale < 1 or (options.natural and options.scale > 1):
        parser.error("--scale must be at least 1, and the natural programs have one size")
    for python in options.peer_python:
        if not shutil.which(python):
            parser.error(f"there is no interpreter at {python}")
    return options


def interpreter_for(engine, options):
    if engine not in PEERS:
        return sys.executable
    probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec({PEERS[engine].package!r}))"
    candidates = [*options.peer_python, sys.executable]
    return next((p for p in candidates if subprocess.call([p, "-c", probe]) == 0), None)


def how_to_install(package, device):
    if device == "rocm":
        return f"install AMD's ROCm build of {package} for {sys.executable}"
    if device == "cuda" and package == "jax":
        import cupy

        package = f"jax[cuda{cupy.cuda.runtime.runtimeGetVersion() // 1000}]"
    return shlex.join([sys.executable, "-m", "pip", "install", package])


def run_worker(python, engine, names, options):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "results.json")
        worker = Path(__file__).with_name("worker.py")
        settings = (engine, options.device, str(options.seconds), str(options.scale), file)
        is_cold = options.device == "cpu" and options.scale == 1
        environment = os.environ | ({"S2SAD_CACHE_DIR": folder} if is_cold else {})
        status = subprocess.call([python, worker, *settings, *names], env=environment)
        found = json.loads(file.read_text()) if file.exists() else {}
    crashed = {"problem": f"its process ended with status {status}"}
    return {name: found.get(name, crashed) for name in names}


def measure(options):
    """The figures by engine and workload, and the packages that are not installed."""
    results, missing = {}, set()
    for engine in options.engines:
        if not (python := interpreter_for(engine, options)):
            missing.add(PEERS[engine].package)
            continue
        print(f"Timing {engine} ...", file=sys.stderr)
        is_apart = engine in OURS and options.scale == 1
        for names in [[name] for name in options.names] if is_apart else [options.names]:
            results.setdefault(engine, {}).update(run_worker(python, engine, names, options))
    return results, missing


def main():
    options = parse_options()
    results, missing = measure(options)
    print(f"\nDevice: {options.device}")
    if options.device == "fake":
        print("This only exercises the device code on the CPU. The times say nothing about a GPU.")
    print_report(results, options.names)
    for package in sorted(missing):
        print(f"\n{package} is not installed. To time it too:")
        print(f"  {how_to_install(package, options.device)}")
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")
    return any("problem" in row for engine in OURS for row in results.get(engine, {}).values())


if __name__ == "__main__":
    sys.exit(main())
