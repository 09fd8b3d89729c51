#!/usr/bin/env python3
"""Set s2sad up in its own virtual environment, and run something with it.

  python run.py                          design a hologram, the main example
  python run.py example NAME [ARGS]      run examples/NAME.py
  python run.py test [PYTEST ARGS]       run the tests
  python run.py bridges [PYTEST ARGS]    test inside PyTorch, JAX and PyTensor
  python run.py versions [PYTEST ARGS]   test on the oldest and the newest Python and libraries
  python run.py lint                     check style and types
  python run.py bench [scaling] [ARGS]   time gradients beside other libraries
  python run.py gpu [VENDOR]             test and time on a GPU: cuda12, cuda13 or rocm

It needs only Python 3.11 or later.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENDORS = ("cuda12", "cuda13", "rocm")
GPU_IMPORTS = "cupy, gast, astunparse, pygments, scipy, matplotlib, xdist, array_api_strict"
EXAMPLE_EXTRAS = {"receptive_field": "examples,dask", "torch_layer": "examples,torch"}
EXAMPLE_EXTRAS |= {"dosing_posterior": "examples,numpyro"}
# For each end of the supported range: Python's version, and how uv picks those of the libraries.
VERSIONS = {"oldest": ("3.11", "lowest-direct"), "newest": ("3.14", "highest")}
BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Neighbouring tests share versions, and this keeps them in one worker until another is idle.
IN_PARALLEL = ("--numprocesses=auto", "--dist=worksteal")


def run(*command, **options):
    return subprocess.run(command, check=False, **options).returncode


def environment(extra, folder=".venv"):
    """The interpreter of a virtual environment that holds the project and this extra."""
    home = ROOT / folder
    python = interpreter_in(home)
    receipt = home / "installed-extras.json"
    if not python.exists() or not (home / ".gitignore").exists():
        create(home)

    # The path counts too: an editable install keeps pointing at where the project used to be.
    state = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    try:
        installed = json.loads(receipt.read_text())[state]
    except (OSError, ValueError, KeyError):
        installed = []
    if extra not in installed:
        print(f"Installing s2sad[{extra}] into {folder} ...", flush=True)
        pip = (python, "-m", "pip", "--disable-pip-version-check", "--quiet")
        if run(*pip, "install", "--editable", f".[{extra}]", cwd=ROOT):
            sys.exit("The installation failed; pip's reason is above.")
        receipt.write_text(json.dumps({state: [*installed, extra]}))
    return python


def interpreter_in(home):
    return home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def create(home):
    print(f"Creating {home.name} ...", flush=True)
    if run(sys.executable, "-m", "venv", home):
        sys.exit(f"Could not create {home}. On Debian and Ubuntu, install python3-venv first.")
    (home / ".gitignore").write_text("*\n")  # written last, so it also marks a finished one


def pytest(python, *args):
    # The workers already fill the processors, and BLAS threads on top of them only compete.
    variables = {**os.environ, **dict.fromkeys(BLAS_THREADS, "1")}
    # Many tests start Python, which would compile these anew where it may not write bytecode.
    run(python, "-m", "compileall", "-qq", "s2sad", "rules", cwd=ROOT)
    return run(python, "-m", "pytest", *args, cwd=ROOT, env=variables)


def example(args):
    scripts = {p.stem: p for p in (ROOT / "examples").glob("*.py") if p.stem != "plumbing"}
    name, *options = args or [""]
    script = scripts.get(Path(name).stem)
    if script is None:
        sys.exit(f"Name an example: {', '.join(sorted(scripts))}.")
    if re.search(r"--device[ =](cuda|rocm)", " ".join(options)):
        return run(gpu_environment(detect_vendor()), script, *options)
    return run(environment(EXAMPLE_EXTRAS.get(script.stem, "examples")), script, *options)


def test(args):
    return pytest(environment("test"), *IN_PARALLEL, *args)


def bridges(args):
    # Apart from .venv, because the frameworks are large and pin versions of their own.
    return pytest(environment("test-bridges", ".venv-bridges"), "tests/bridges", *args)


def versions(args):
    uv, failures = (environment("versions"), "-m", "uv", "--quiet"), []
    for name, (version, resolution) in VERSIONS.items():
        print(f"Installing the {name} versions, with Python {version} ...", flush=True)
        home = ROOT / f".venv-{name}"
        python = interpreter_in(home)
        install = ("pip", "install", "--python", python, "--resolution", resolution)
        if (
            run(*uv, "venv", "--clear", "--python", version, home)
            or run(*uv, *install, "--editable", ".[test-base]", cwd=ROOT)  # CuPy holds NumPy back
            or pytest(python, *IN_PARALLEL, *args)
        ):
            failures.append(name)
    return f"The {' and the '.join(failures)} versions failed." if failures else 0


def lint(args):
    if args:
        sys.exit("lint takes no arguments.")
    python = environment("lint")
    checks = (("ruff", "check", "."), ("ruff", "format", "--check", "."), ("mypy", "--strict"))
    failures = [check for check in checks if run(python, "-m", *check, cwd=ROOT)]
    return 1 if failures else 0


def bench(args):
    name, options = ("scaling", args[1:]) if args[:1] == ["scaling"] else ("compare", args)
    return run(environment("examples"), ROOT / "benchmarks" / f"{name}.py", *options)


def gpu(args):
    if len(args) > 1 or not set(args) <= set(VENDORS):
        sys.exit(f"gpu takes one of {', '.join(VENDORS)}, or nothing to detect it.")
    vendor = args[0] if args else detect_vendor()
    python = gpu_environment(vendor)
    device = "rocm" if vendor == "rocm" else "cuda"
    # Most of the time goes to compiling CuPy's kernels. Each worker claims device memory.
    tests = pytest(python, *IN_PARALLEL, "--maxprocesses=12", "-k", "gpu")
    timings = run(python, ROOT / "benchmarks" / "compare.py", "--device", device)
    programs = run(python, ROOT / "benchmarks" / "gpu.py")
    return tests or timings or programs


def gpu_environment(vendor):
    """This Python if it has all that is needed, since a GPU node seldom reaches an index."""
    if not gpu_problem(sys.executable):
        paths = [ROOT, ROOT / "rules", os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
        return sys.executable
    # Apart from .venv, because two builds of CuPy overwrite each other.
    has_toolkit = vendor == "rocm" or shutil.which("nvcc")
    python = environment(f"test-base,{vendor}{'' if has_toolkit else '-ctk'}", f".venv-{vendor}")
    if problem := gpu_problem(python):
        sys.exit(f"CuPy for {vendor} cannot use a GPU on this machine.\n{problem}")
    return python


def gpu_problem(python):
    """The last line of what stops this interpreter from running the GPU's tests, if anything."""
    probe = [python, "-c", f"import {GPU_IMPORTS}; cupy.arange(3).sum().get()"]
    result = subprocess.run(probe, capture_output=True, text=True, check=False)
    return result.returncode and (result.stderr.strip().rpartition("\n")[2] or "It crashed.")


def detect_vendor():
    if match := re.search(r"CUDA (?:\w+ )?Version *: *(\d+)", output_of("nvidia-smi")):
        driver = int(match[1])
        if driver < 12:
            sys.exit(f"The NVIDIA driver supports CUDA {driver}, and CuPy needs 12 or later.")
        # CuPy must match the toolkit, which may be older than the driver.
        has_toolkit_12 = "release 12." in output_of("nvcc", "--version")
        return "cuda12" if driver == 12 or has_toolkit_12 else "cuda13"
    if "GPU[" in output_of("rocm-smi", "--showid"):
        return "rocm"
    sys.exit("No GPU found: neither nvidia-smi nor rocm-smi reports one.")


def output_of(*command):
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def main(args):
    if sys.version_info < (3, 11):  # noqa: UP036 (this file starts on whatever Python is there)
        sys.exit(f"s2sad needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    commands = {c.__name__: c for c in (example, test, versions, bridges, lint, bench, gpu)}
    name, *rest = args or ["example", "hologram"]
    if name in ("-h", "--help"):
        print(__doc__, end="")
        return 0
    if name not in commands:
        sys.exit(f"There is no command {name!r}.\n\n{__doc__.rstrip()}")
    return commands[name](rest)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
