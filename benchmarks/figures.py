"""Measure everything, and rewrite the tables and the chart of docs/performance.md."""

import argparse
import functools
import math
import os
import platform
import re
import statistics
import subprocess
import sys
from pathlib import Path

import beyond_gradients
import chart
import compare
import inputs
import scaling
import workloads
from engines import OURS, PEERS, PLAIN
from report import fastest, figure_of, ratios
from timing import traced_bytes

import s2sad

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
MEAN = "geometric mean"


def number(value):
    """To three figures, or two below 1."""
    if not 0 < value < 99.95:
        return f"{value:,.0f}"
    return f"{value:.{(1 if value < 1 else 2) - math.floor(math.log10(value))}f}"


def table(columns, rows):
    """Markdown for `columns[heading][row]`."""
    columns = {heading: column for heading, column in columns.items() if column}
    lines = [["", *columns], ["---", *["---:"] * len(columns)]]
    for row in rows:
        label = f"**{row}**" if row == MEAN else f"`{row}`"
        lines.append([label, *(number(c[row]) if row in c else "-" for c in columns.values())])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def with_mean(column):
    return column and column | {MEAN: statistics.geometric_mean(column.values())}


def speed_table(medians, names):
    eager = fastest([medians[e] for e in PEERS if e in medians and not PEERS[e].is_compiled])
    best = fastest([medians[engine] for engine in PEERS if engine in medians])
    columns = {
        "default, over eager peers": ratios(eager, medians["s2sad"]),
        "`jit=True`, over all peers": ratios(best, medians["s2sad.jit"]),
        "default, in plain calls": ratios(medians["s2sad"], medians[PLAIN]),
        "`jit=True`, in plain calls": ratios(medians["s2sad.jit"], medians[PLAIN]),
    }
    return table({heading: with_mean(c) for heading, c in columns.items()}, [*names, MEAN])


def natural_table(results):
    medians, names = figure_of(results, "median"), inputs.natural_names()
    peaks = figure_of(results, "peak", 1e6)
    means = {
        "`jit=True`, over `jax.jit`": ratios(medians["jax.jit"], medians["s2sad.jit"]),
        "default, in plain calls": ratios(medians["s2sad"], medians[PLAIN]),
        "`jit=True`, in plain calls": ratios(medians["s2sad.jit"], medians[PLAIN]),
    }
    others = {
        "first call with `jit=True`, s": figure_of(results, "first")["s2sad.jit"],
        "its MB": peaks["s2sad.jit"],
        "JAX's MB": peaks["jax.jit"],
    }
    return table({heading: with_mean(c) for heading, c in means.items()} | others, [*names, MEAN])


def growth_table(small, large, names):
    def cost(medians, engine):
        return ratios(medians[engine], medians[PLAIN])

    return table({e: ratios(cost(large, e), cost(small, e)) for e in OURS}, names)


def writes_table(n=2000):
    columns = {}
    for program in scaling.PROGRAMS:
        (time, peak), (later, higher) = scaling.cost(program, n), scaling.cost(program, 10 * n)
        figures = {f"ms at {n:,}": time, f"ms at {10 * n:,}": later}
        for heading, figure in (
            figures | {f"kB at {n:,}": peak, f"kB at {10 * n:,}": higher}
        ).items():
            columns.setdefault(heading, {})[program.__name__] = figure
    return table(columns, [program.__name__ for program in scaling.PROGRAMS])


def output_of(python, code):
    return subprocess.check_output([python, "-c", code], text=True).strip()


def import_time():
    def milliseconds(statement):
        code = f"import numpy, time; t = time.perf_counter(); {statement}"
        code += "; print(time.perf_counter() - t)"
        runs = [float(output_of(sys.executable, code)) for _ in range(5)]
        return number(1e3 * statistics.median(runs))

    return (
        f"After NumPy, `import s2sad` takes {milliseconds('import s2sad')} ms. The compiler loads "
        f"on first use, which brings that\nto {milliseconds('from s2sad import grad')} ms."
    )


def cispi_allocation():
    (x,) = inputs.arguments("cispi")
    call = functools.partial(s2sad.value_and_grad(workloads.cispi, jit=True), x)
    call()
    return (
        f"With `jit=True`, `cispi` allocates {traced_bytes(call) / x.nbytes:.2f} times its input."
    )


def setting(options):
    processor = platform.processor() or platform.machine()
    if (details := Path("/proc/cpuinfo")).exists():
        found = re.search(r"model name\s*: (.*)", details.read_text())
        processor = found[1] if found else processor
    pythons = dict.fromkeys(("numpy", "scipy"), sys.executable)
    for engine, (package, _) in PEERS.items():
        pythons[package] = compare.interpreter_for(engine, options)
    code = "from importlib.metadata import version; print(version({!r}))"
    versions = [
        f"{p} {output_of(python, code.format(p))}" for p, python in pythons.items() if python
    ]
    tuned = [name for name in os.environ if re.search("_NUM_THREADS$|^OPENBLAS_", name)]
    limits = [f", `{name}={os.environ[name]}`" for name in sorted(tuned)]
    machine = f"{processor}, {os.cpu_count()} cores, {platform.system()}{''.join(limits)}"
    return f"Measured on {machine}; Python {platform.python_version()}, {', '.join(versions)}."


def filled(page, sections):
    """The page, with each section's text between its pair of comments."""
    for name, text in sections.items():
        before, opening, rest = page.partition(f"<!-- {name} -->\n")
        _, closing, after = rest.partition("<!-- end -->")
        if not closing:
            raise ValueError(f"the page has no place for {name!r}")
        page = f"{before}{opening}\n{text}\n\n{closing}{after}"
    return page


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", action="append", default=[], help="has peers installed")
    parser.add_argument("--page", type=Path, default=PAGE, help="the chart goes beside it")
    chosen = parser.parse_args()
    peers = [f"--peer-python={python}" for python in chosen.peer_python]
    options = compare.parse_options(peers)
    enlarged = compare.parse_options(["--scale=10", f"--engines={','.join([PLAIN, *OURS])}"])
    if missing := [engine for engine in PEERS if not compare.interpreter_for(engine, options)]:
        parser.error(f"{missing[0]} is not installed; name a Python that has it in --peer-python")
    names, results, large = options.names, compare.measure(options)[0], compare.measure(enlarged)[0]
    natural = compare.measure(compare.parse_options(["--natural", *peers]))[0]
    for engine, rows in [*results.items(), *large.items(), *natural.items()]:
        for name in (name for name, row in rows.items() if "problem" in row):
            print(f"Not timed: {engine}, {name}: {rows[name]['problem']}", file=sys.stderr)

    medians, picture = figure_of(results, "median"), chosen.page.with_suffix(".svg")
    sections = {
        "chart": f"![Each engine's speed relative to the fastest peer]({picture.name})",
        "setting": setting(options),
        "natural": natural_table(natural),
        "speed": speed_table(medians, names),
        "times": table(figure_of(results, "median", 1e-3), names),
        "first calls": table(figure_of(results, "first"), names),
        "import": import_time(),
        "memory": table(figure_of(results, "peak", 1e6), names),
        "allocation": cispi_allocation(),
        "growth": growth_table(medians, figure_of(large, "median"), names),
        "writes": writes_table(),
        "hvp": table(beyond_gradients.hvp_costs(), beyond_gradients.HVP_WORKLOADS),
        "checkpoints": table(beyond_gradients.checkpoint_costs(), ["range", "checkpointed"]),
    }
    chosen.page.write_text(filled(PAGE.read_text(), sections))
    best = fastest([medians[engine] for engine in PEERS])
    speeds = {engine: ratios(best, times) for engine, times in medians.items()}
    chart.draw(speeds, names, picture)
    print(f"Wrote {chosen.page} and its chart.")


if __name__ == "__main__":
    main()
