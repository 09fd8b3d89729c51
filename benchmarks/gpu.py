"""Time whole programs on a GPU, in double precision, beside the peers that are installed.

Each engine runs in a process of its own. The sizes are beyond a check on the host, so the report
says how far each engine's gradient is from the first one's.
"""

import argparse
import contextlib
import importlib
import importlib.util
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from engines import ENGINES, OURS
from gpu_inputs import makers
from inputs import each
from report import print_report, print_table
from timing import median_seconds, timed
from worker import fake_gpu

USUAL_ENGINES = [*OURS, "torch", "jax.jit"]
MOST_DIFFERENCE = 1e-6


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="PROGRAM", help=f"any of {', '.join(makers(1))}")
    add("--engines", nargs="+", choices=USUAL_ENGINES, default=USUAL_ENGINES)
    add("--scale", type=float, default=1.0, help="multiply the memory; 1 needs up to 40 GB")
    add("--seconds", type=float, default=0.5, help="how long to repeat each call")
    add("--fake", action="store_true", help="only exercise s2sad, on the fake device")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in makers(1)]:
        parser.error(f"{unknown[0]} is not one of {', '.join(makers(1))}")
    options.names = options.names or list(makers(1))
    return options


def measure(engine, name, options):
    package, is_compiled = ENGINES[engine]
    module = importlib.import_module(f"engines.with_{package}")
    run, to_numpy = module.prepare(name, makers(options.scale)[name](), "cuda", is_compiled)
    (_, gradient), first = timed(run)
    parts = each(to_numpy, gradient if isinstance(gradient, list | tuple) else [gradient])
    flat = np.concatenate([part.ravel() for part in parts])
    return {"first": first, "median": median_seconds(run, options.seconds), "gradient": flat}


def measure_all(engine, options):
    rows = {}
    with fake_gpu() if options.fake else contextlib.nullcontext():
        for name in options.names:
            try:
                rows[name] = measure(engine, name, options)
            except Exception as error:
                summary = str(error).partition("\n")[0]
                rows[name] = {"problem": f"{type(error).__name__}: {summary}"}
    return rows


def differences(results):
    references, found = {}, {engine: {} for engine in results}
    for engine, rows in results.items():
        for name, row in rows.items():
            if "gradient" in row:
                reference = references.setdefault(name, row["gradient"])
                distance = np.linalg.norm(row["gradient"] - reference)
                found[engine][name] = distance / np.linalg.norm(reference)
    return found


def main():
    options, results = parse_options(), {}
    for engine in options.engines:
        if engine in OURS or (not options.fake and importlib.util.find_spec(ENGINES[engine][0])):
            print(f"Timing {engine} ...", file=sys.stderr)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results[engine] = pool.submit(measure_all, engine, options).result()
    print_report(results, options.names)
    found = differences(results)
    print_table("gradient's difference", found, options.names, ".0e")
    agree = all(x < MOST_DIFFERENCE for column in found.values() for x in column.values())
    return not agree or any("problem" in row for e in OURS for row in results.get(e, {}).values())


if __name__ == "__main__":
    sys.exit(main())
