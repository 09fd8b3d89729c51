"""No module imports from a folder above its own, and no modules import each other in a circle."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RULES = "table arrays device runtime.memory runtime.unseen runtime.follow runtime.boundary"
NATIVE = "scalar arrays lower host device regions"
# From the bottom up. A package's own top level, which gathers its public names, comes last.
LAYERS = [
    *(f"s2sad_rules.{folder}" for folder in [*RULES.split(), "solvers", "families"]),
    "s2sad_rules",
    *(f"s2sad.{folder}" for folder in ("ir", "frontend", "analysis", "simplify", "differentiate")),
    *(f"s2sad.native.{folder}" for folder in NATIVE.split()),
    *(f"s2sad.{folder}" for folder in ("emit", "batching", "driver", "api", "testing")),
    *("s2sad", "s2sad.cli", "s2sad.__main__"),
]
# Imports inside a function, by which a lower layer hands over to one that is built on it.
HANDOVERS = {
    ("s2sad_rules.arrays.namespaces", "s2sad_rules.device.cupy_namespace"),
    ("s2sad_rules.arrays.matrices", "s2sad_rules.device.linalg"),
    ("s2sad_rules.runtime.follow.pushforwards", "s2sad_rules.runtime.boundary.calls"),
    ("s2sad_rules.runtime.follow.pushforwards", "s2sad_rules.runtime.boundary.reverse"),
}


def height(module):
    inside = [layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")]
    return LAYERS.index(max(inside, key=len))


def imported_by(node):
    if isinstance(node, ast.Import):
        yield from ((alias.name, "") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ((node.module, alias.name) for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_by(child)


@pytest.fixture(scope="module")
def imports():
    files = {
        ".".join(path.relative_to(home).with_suffix("").parts).removesuffix(".__init__"): path
        for home, package in [(ROOT, "s2sad"), (ROOT / "rules", "s2sad_rules")]
        for path in (home / package).rglob("*.py")
    }
    found = {}
    for module, path in files.items():
        pairs = imported_by(ast.parse(path.read_bytes()))
        named = {f"{home}.{name}" if f"{home}.{name}" in files else home for home, name in pairs}
        found[module] = {m for m in named & files.keys() - {module} if (module, m) not in HANDOVERS}
    return found


def test_no_import_goes_up(imports):
    assert "s2sad.ir" in imports["s2sad.frontend.lower"]
    assert [(a, b) for a in imports for b in imports[a] if height(b) > height(a)] == []


def test_there_is_no_circle(imports):
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("s2sad.driver.entry") < order.index("s2sad.api.gradients")
