"""Write `s2sad/cli/catalogue.csv` and `docs/rules.md`: run `python -m tests.rules.pages`."""

import collections
import importlib
import pkgutil
import textwrap
from pathlib import Path

import numpy as np

from s2sad.cli import catalogue
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Composite, Constant, Followed, Refused, declared
from tests.rules.harness import all_samples
from tests.rules.twins import complex_sample

PAGE = Path(__file__).parents[2] / "docs" / "rules.md"
END_OF_PROSE = "<!-- The rest is written by `python -m tests.rules.pages`. -->\n"

OUR_OWN = ["abs2", "cis", "cispi", "gather", "scatter"]
COMPLEX_SOLVERS = ["eigs", "expm_multiply", "gmres", "newton", "quad", "solve_ivp"]
NEWER = {"numpy.minmax", "numpy.top_k"}  # than the NumPy that the pages are written with
HOW = {Composite: "composite", Followed: "composite"}


def is_solver(name):
    """These are tested in tests/solvers, and have a page of their own."""
    functions = [getattr(rule, "function", None) for rule in declared.get(name, ())]
    return any("solvers" in getattr(f, "__module__", "").split(".") for f in functions)


def sampled_names():
    """For each name, the names of samples that reach its rules. Several names can share a rule."""
    for family in registry.families():
        importlib.import_module(family)
    sampled = {sample.rule for sample in all_samples().values()} - NEWER
    by_rule = collections.defaultdict(set)
    for name in sampled:
        for rule in declared.get(name, ()):
            by_rule[rule].add(name)
    found = {name: {name} for name in sampled}
    for name, rules in declared.items():
        shared = {other for rule in rules for other in by_rule[rule]}
        if shared and not name.startswith("cupy.") and "._" not in name:
            found[name] = shared
        elif is_solver(name):
            found[name] = {name}
    flat = {entry.name for entry in catalogue.entries() if entry.how in ("constant", "refused")}
    public = [name for name in found.keys() - flat if not name.startswith("s2sad_rules.")]
    named = {name: found[name] for name in public}
    named |= {f"s2sad.{name}": found[f"s2sad_rules.{name}"] for name in OUR_OWN}
    return dict(sorted(named.items()))


def takes_complex(name):
    if name.startswith("scipy.special"):
        function = pkgutil.resolve_name(name)
        return not isinstance(function, np.ufunc) or any("D" in types for types in function.types)
    return not name.startswith(("math.", "numpy.fabs", "builtins.float"))


def table():
    on_device = {sample.rule for sample in all_samples().values() if sample.device}
    lines = []
    for name, covering in sampled_names().items():
        rules = [
            rule
            for member in ("", ".__init__", ".__call__")
            for rule in declared.get(name.replace("s2sad.", "s2sad_rules.") + member, ())
            if not isinstance(rule, Constant | Refused)
        ]
        how = HOW.get(type(rules[0]), "rule") if rules else "source"
        is_complex = takes_complex(name) and any(map(complex_sample, covering))
        is_complex |= name.rpartition(".")[2] in COMPLEX_SOLVERS and is_solver(name)
        is_portable = bool(covering & on_device) and not name.startswith(("math.", "cmath."))
        lines.append(f"{name},{how},{is_complex:d},1,{is_portable:d}\n")
    return "".join(lines)


def listed(names):
    return " ".join(f"`{name}`" for name in names)


def by_module(entries):
    groups = collections.defaultdict(list)
    for entry in entries:
        groups[module_of(entry.name)].append(entry)
    return sorted(groups.items())


def module_of(name):
    parts = name.split(".")
    is_nested = parts[0] == "scipy" or parts[1] in (
        "linalg",
        "fft",
        "emath",
        "polynomial",
        "random",
    )
    return ".".join(parts[: 2 if is_nested else 1])


def short(entry):
    return entry.name.removeprefix(f"{module_of(entry.name)}.")


def page():
    entries = catalogue.entries()
    lines = [PAGE.read_text().partition(END_OF_PROSE)[0] + END_OF_PROSE, "## Differentiated\n"]
    for module, members in by_module(e for e in entries if e.how not in ("constant", "refused")):
        lines += [
            f"### {module}\n",
            "| Functions | How | Complex | Forward | Device |",
            "|---" * 5 + "|",
        ]
        rows = collections.defaultdict(list)
        for entry in members:
            rows[entry.how, entry.complex, entry.forward, entry.device].append(short(entry))
        for (how, *flags), names in sorted(rows.items(), reverse=True):
            cells = [listed(names), how, *["yes" if flag else "no" for flag in flags]]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    lines.append("## Constant\n")
    for module, members in by_module(entry for entry in entries if entry.how == "constant"):
        text = f"- **{module}**: {listed(map(short, members))}"
        lines.append(textwrap.fill(text, 100, subsequent_indent="  "))
    lines += ["\n## Refused\n", "| Functions | Reason |", "|---|---|"]
    reasons = collections.defaultdict(list)
    for entry in entries:
        if entry.how == "refused":
            reasons[entry.reason].append(entry.name)
    lines += [f"| {listed(names)} | {reason} |" for reason, names in reasons.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    catalogue.TESTED.write_text(table())
    PAGE.write_text(page())
