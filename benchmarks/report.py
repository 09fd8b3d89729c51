"""Print the figures of one run: `results[engine][workload]` has times or a problem."""

import statistics

from engines import OURS, PEERS, PLAIN


def figure_of(results, figure, unit=1):
    return {
        engine: {name: row[figure] / unit for name, row in rows.items() if figure in row}
        for engine, rows in results.items()
    }


def print_report(results, names):
    print_table("first call, ms", figure_of(results, "first", 1e-3), names, ".3f")
    print_table("median, ms", figure_of(results, "median", 1e-3), names, ".3f")
    print_table("peak memory, MB", figure_of(results, "peak", 1e6), names, ".1f")

    medians = figure_of(results, "median")
    ours = [engine for engine in OURS if medians.get(engine)]
    if PLAIN in medians:
        costs = {engine: ratios(medians[engine], medians[PLAIN]) for engine in ours}
        print_table("in plain calls", costs, names, ".2f")
    for engine in ours:
        print_speedups(engine, medians, names)

    problems = [
        f"{engine}, {name}: {row['problem']}"
        for engine, rows in results.items()
        for name, row in rows.items()
        if "problem" in row
    ]
    if problems:
        print("\nNot timed:", *problems, sep="\n  ")


def print_speedups(engine, medians, names):
    peers = {peer: medians[peer] for peer in PEERS if medians.get(peer)}
    eager = [times for peer, times in peers.items() if not PEERS[peer].is_compiled]
    rivals = peers | {"best eager": fastest(eager), "best peer": fastest(peers.values())}
    columns = {rival: ratios(times, medians[engine]) for rival, times in rivals.items()}
    columns = {rival: column for rival, column in columns.items() if column}
    for column in columns.values():
        column["geometric mean"] = statistics.geometric_mean(column.values())
    print_table(f"{engine}'s speed over", columns, [*names, "geometric mean"], ".2f")


def fastest(engines):
    names = {name for times in engines for name in times}
    return {name: min(times[name] for times in engines if name in times) for name in names}


def ratios(above, below):
    return {name: above[name] / below[name] for name in above if name in below}


def print_table(title, columns, rows, style):
    if not any(columns.values()):
        return
    print(f"\n{title:24}" + "".join(f"{heading:>16}" for heading in columns))
    for row in rows:
        cells = (format(c[row], style) if row in c else "-" for c in columns.values())
        print(f"{row:24}" + "".join(f"{cell:>16}" for cell in cells))
