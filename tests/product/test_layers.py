"""No module imports from a layer above its own."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# From the bottom up. The modules at the top of `s2sad` that are not named lie at "*".
LAYERS = [
    "s2sad_rules",
    *("s2sad.ir", "s2sad.frontend", "s2sad.analysis", "s2sad.differentiate", "s2sad.native"),
    *("s2sad.optimize", "s2sad.emit", "s2sad.pipeline", "*", "s2sad.cli", "s2sad.__main__"),
]


def part_of(module):
    return "s2sad_rules" if module.startswith("s2sad_rules") else ".".join(module.split(".")[:2])


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    found = {}
    for home, package in [(ROOT, "s2sad"), (ROOT / "rules", "s2sad_rules")]:
        for path in (home / package).rglob("*.py"):
            part = part_of(".".join(path.relative_to(home).with_suffix("").parts))
            ours = {part_of(name) for name in imported_by(path) if name.startswith("s2sad")}
            found.setdefault(part, set()).update(ours - {part})
    return found


def test_no_import_goes_up(imports):
    def height(part):
        return LAYERS.index(part if part in LAYERS else "*")

    assert "s2sad.ir" in imports["s2sad.frontend"]
    assert [(a, b) for a in imports for b in imports[a] if height(b) > height(a)] == []


def test_the_public_modules_have_an_order(imports):
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("s2sad.entry") < order.index("s2sad.api")
