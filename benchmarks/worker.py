"""Time one engine for compare.py: worker.py ENGINE DEVICE SECONDS SCALE RESULTS.json WORKLOAD..."""

import contextlib
import functools
import importlib
import json
import sys
from pathlib import Path

import inputs
from engines import ENGINES, OURS, PLAIN
from timing import median_seconds, peak_bytes, timed, verify


def measure(engine, name, device, duration, scale):
    function, args = inputs.program(name), inputs.arguments(name, scale)
    if engine == PLAIN:
        run, to_numpy = functools.partial(function, *args), None
    else:
        package, is_compiled = ENGINES[engine]
        module = importlib.import_module(f"engines.with_{package}")
        run, to_numpy = module.prepare(name, args, device, is_compiled)
    result, first = timed(run)
    if scale > 1:  # these take seconds a call
        return {"first": first, "median": median_seconds(run, duration)}
    if to_numpy:
        verify(function, args, *inputs.each(to_numpy, result))
    figures = {"first": first, "median": median_seconds(run, duration)}
    if device == "cpu":
        figures["peak"] = peak_bytes(run)
        if engine == "jax.jit":
            figures["peak"] = max(figures["peak"], module.planned_bytes(name, args))
    return figures


@contextlib.contextmanager
def fake_gpu():
    from s2sad.testing import allow_host, fake_device

    # Reading `theta[0]` is legal in CuPy, and only the fake's strict checks object to it.
    with fake_device(), allow_host():
        yield


def main(engine, device, duration, scale, results_file, *names):
    results = {}
    with fake_gpu() if device == "fake" and engine in OURS else contextlib.nullcontext():
        for name in names:
            try:
                results[name] = measure(engine, name, device, float(duration), int(scale))
            except NotImplementedError as error:
                results[name] = {"problem": str(error)}
            except Exception as error:
                summary = str(error).partition("\n")[0]
                results[name] = {"problem": f"{type(error).__name__}: {summary}"}
            Path(results_file).write_text(json.dumps(results))  # each time, to outlive a crash


if __name__ == "__main__":
    main(*sys.argv[1:])
